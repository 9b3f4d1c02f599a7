"""The claims of Hevia Fajardo, Lehre and Lin, FOGA 2023, doi:10.1145/3594805.3607132.

Numbers of statements and equations are the paper's; step labels such as 3.1-c are added here. The
text is a machine transcription. No verdict is stored: each is computed when the audit runs.
"""

from proofs_check.paper import archive, hitting, preliminaries, regret, tails, wandering

CLAIMS = (
    *preliminaries.CLAIMS,
    *hitting.CLAIMS,
    *wandering.CLAIMS,
    *tails.CLAIMS,
    *regret.CLAIMS,
    *archive.CLAIMS,
)
