"""Plumbing that several packages share: one error type, progress, seeds, workers and Numba."""

from driftlab_base.errors import InputError
from driftlab_base.progress import Progress, silent

__all__ = ["InputError", "Progress", "silent"]
