"""Refuse at once what cannot fit in memory."""

import math

import psutil

from driftlab_base import InputError

# The rest is left to the system, and covers what estimates miss.
USABLE_SHARE = 0.75


def usable_bytes() -> int:
    """Return how much memory one job may take."""
    return int(psutil.virtual_memory().total * USABLE_SHARE)


def require_memory(needed: float, job: str, shape: tuple[int, ...] = (), advice: str = "") -> None:
    """Raise if `job` needs too many bytes. Given the grid's `shape`, name an n that would fit."""
    usable = usable_bytes()
    if needed <= usable:
        return
    if shape and not advice:
        fitting = shape[0] * (usable / needed) ** (1 / len(shape))
        step = 10 ** max(0, int(math.log10(max(fitting, 1))) - 1)
        advice = f"n up to about {int((fitting - 1) // step * step)} fits"
    raise InputError(
        f"{job} needs about {needed / 1e9:,.0f} GB of memory, and {usable / 1e9:,.0f} GB can be "
        f"used{advice and '; '}{advice}."
    )
