"""Plumbing that several packages share: one error type, progress, files, workers and Numba."""

from driftlab_base.errors import InputError
from driftlab_base.progress import Progress, part_of, silent

__all__ = ["InputError", "Progress", "part_of", "silent"]
