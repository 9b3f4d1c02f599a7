"""The optimisers of Alyahya et al.: NMMSO and RS-CMSA, each with and without ASA."""

from robust_mmo.optimisers.asa import ASA
from robust_mmo.optimisers.nmmso import NMMSO
from robust_mmo.optimisers.rs_cmsa import RSCMSA

__all__ = ["ASA", "NMMSO", "RSCMSA"]

plain_nmmso, nmmso_asa = NMMSO(), ASA(NMMSO())
plain_rs_cmsa, rs_cmsa_asa = RSCMSA(), ASA(RSCMSA())
