"""What an optimiser returns, and what `maximize` makes of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftlab_base import InputError
from robust_mmo.checks import Floats, read_points
from robust_mmo.disturbance import Disturbance
from robust_mmo.objective import Evaluations, Objective

MAX_ROWS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Modes:
    """An optimiser's answer: designs, and what it believes that they are worth."""

    x: Floats
    """The designs, with shape (k, d)."""
    f_eff: Floats
    """The optimiser's estimates, with shape (k,)."""
    stderr: Floats | None = None
    """Their standard errors, where the optimiser gives any."""
    local: "Modes | None" = None
    """Good local optima, which a study does not score."""
    how: str = ""
    """How they were found, in a few words."""
    landscape: Floats | None = None
    """A model of f_eff on an even grid over the bounds, with one axis for each coordinate."""

    def checked(self, bounds: Floats) -> "Modes":
        """Return these modes as arrays, best estimate first, or say what is wrong with them."""
        x = read_points(self.x, bounds)
        f_eff = np.asarray(self.f_eff, dtype=np.float64)
        stderr = np.full(len(x), np.nan) if self.stderr is None else np.asarray(self.stderr, float)
        if not f_eff.shape == stderr.shape == (len(x),) or not np.isfinite(f_eff).all():
            raise InputError(
                f"An optimiser must give one finite estimate for each of its {len(x)} modes."
            )
        order = np.argsort(-f_eff, kind="stable")
        local = None if self.local is None else self.local.checked(bounds)
        errors = None if self.stderr is None else stderr[order]
        return Modes(x[order], f_eff[order], errors, local, self.how, self.landscape)


Optimiser = Callable[[Objective, np.random.Generator], Modes]
"""Spends at most the objective's budget, and takes all its randomness from the generator."""


@dataclass(frozen=True, eq=False)
class Found:
    """The robust optima that `maximize` found, best estimate first."""

    x: Floats
    """The designs, with shape (k, d)."""
    f_eff: Floats
    """Estimates of their effective fitness, with shape (k,)."""
    stderr: Floats
    """The standard errors of the estimates. NaN with the paper's methods, which give none."""
    local: Modes
    """Good optima that are not global. Only `auto` tells them apart."""
    method: str
    how: str
    """How the method went about it, where it has a choice."""
    disturbance: Disturbance
    evaluations: Evaluations
    """Every point that was evaluated, with its value."""
    landscape: Floats | None = None
    """In one or two dimensions, `auto`'s model of f_eff on an even grid over the bounds."""

    @property
    def nfev(self) -> int:
        """The number of evaluations spent."""
        return len(self.evaluations)

    @property
    def bounds(self) -> Floats:
        """The domain, with shape (d, 2)."""
        return self.disturbance.bounds

    def __repr__(self) -> str:
        method = f"{self.method} ({self.how})" if self.how else self.method
        count = f"{len(self.x)} design" + "s" * (len(self.x) != 1)
        lines = [f"{count} by {method}, from {self.nfev} evaluations"]
        for x, value, error in zip(self.x[:MAX_ROWS_SHOWN], self.f_eff, self.stderr, strict=False):
            place = ", ".join(f"{coordinate:.6g}" for coordinate in x)
            lines.append(f"  f_eff {_estimate(value, error)} at ({place})")
        if len(self.x) > MAX_ROWS_SHOWN:
            lines.append(f"  and {len(self.x) - MAX_ROWS_SHOWN} more")
        return "\n".join(lines)


def _estimate(value: float, error: float) -> str:
    """Write an estimate as far as the second digit of its standard error."""
    if not 0 < error < np.inf:
        return f"≈ {value:.6g}"
    digits = np.floor(np.log10(max(abs(value), error))) - np.floor(np.log10(error)) + 2
    return f"= {value:#.{int(min(digits, 12))}g} ± {error:.2g}"
