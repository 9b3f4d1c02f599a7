"""Expressions as functions that compiled kernels can call, with exact comparisons at any n.

`native` turns piecewise polynomials into machine code on wide integers. `tiles` serves everything
else, by remembering values that Python computes as a run needs them. `rules` chooses between them.
"""
