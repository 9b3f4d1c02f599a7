"""Fast solves in doubles, with no promise. `certified` checks them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import splu

from driftlab_base import Progress
from markov.chains.chain import Chain
from markov.chains.vectors import Floats, Mask


class Approximation:
    """Solves by sparse LU."""

    def __init__(self, chain: Chain, inner: Mask, progress: Progress) -> None:
        self.chain, self.inner, self.progress = chain, inner, progress
        self.states = np.flatnonzero(inner)
        self.method = "sparse LU"

    def __call__(self, right: Floats, transposed: bool, aim: float) -> Floats | None:
        if self._factors is None:
            return None
        x = np.zeros_like(right)
        x[self.states] = self._factors.solve(right[self.states], "N" if transposed else "T")
        return x

    @cached_property
    def _factors(self) -> Any:
        rates = self.chain.rates[self.states][:, self.states]
        system = diags_array(self.chain.exits[self.states], format="csr") - rates
        try:
            # The transpose is in CSC form already, and its columns are diagonally dominant.
            return splu(
                system.T,
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0,
                options={"SymmetricMode": True},
            )
        except RuntimeError:  # singular in doubles
            return None
