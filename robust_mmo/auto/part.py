"""The objective as the solvers see it: some of its coordinates, scaled to the unit cube."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit
from scipy.stats.qmc import Sobol

from driftlab_base import InputError
from robust_mmo.checks import Floats, Ints
from robust_mmo.disturbance import Disturbance, Law
from robust_mmo.objective import Objective

EPSILON = float(np.finfo(np.float64).eps)
# Squares of slopes must not overflow.
LARGEST_VALUE = 1e120
BITS = 30
REPLICATES = 12


class Part:
    """f on some coordinates, with the others held at `anchor`, and a share of the budget."""

    def __init__(
        self,
        objective: Objective,
        rng: np.random.Generator,
        share: int,
        coordinates: Ints,
        anchor: Floats,
    ) -> None:
        self.objective, self.rng, self.left = objective, rng, share
        self.coordinates, self.anchor, self.d = coordinates, anchor, len(coordinates)
        self.disturbance = _scaled(objective.disturbance, coordinates)
        self._net = np.empty((0, self.d), dtype=np.int64)

    def __call__(self, x: Floats) -> Floats:
        """Return f at points of shape (..., d)."""
        points = self.anchor[None].repeat(x.size // self.d, axis=0)
        points[:, self.coordinates] = x.reshape(-1, self.d)
        self.left -= len(points)
        values = self.objective(in_domain(points, self.objective.bounds))
        if (np.abs(values) > LARGEST_VALUE).any():
            raise InputError(
                f"The objective returned {values[np.abs(values).argmax()]:.3g}, which is too large "
                f"to average: keep values, penalties too, within ±{LARGEST_VALUE}."
            )
        return values.reshape(x.shape[:-1])

    def known(self) -> tuple[Floats, Floats]:
        """Return the points of this part that are paid for, and their values."""
        paid, bounds = self.objective.evaluations, self.objective.bounds
        differs = paid.x != in_domain(self.anchor, bounds)
        own = ~np.delete(differs, self.coordinates, axis=1).any(axis=1)
        points = (paid.x[own] - bounds[:, 0]) / np.diff(bounds).T
        return points[:, self.coordinates], paid.f[own]

    def disturbed(self, x: Floats, u: Floats) -> Floats:
        """Return f at each design of `x` under each row of quantiles `u`, along a new last axis."""
        return self(self.disturbance.apply(x[..., None, :], u))

    def spread_points(self, count: int, sets: int = 1) -> Floats:
        """Return sets of Sobol points in a row. A fresh digital shift of each makes it uniform."""
        if count > len(self._net):
            points = self._sobol.reset().random_base2(math.ceil(math.log2(count)))
            self._net = (points * 2**BITS).astype(np.int64)
        shifted = self._net[:count] ^ self.rng.integers(2**BITS, size=(sets, 1, self.d))
        return np.asarray((shifted.reshape(-1, self.d) + 0.5) / 2**BITS)

    def replicates(self, integrand: Callable[[Floats], Floats], count: int) -> Floats:
        """Return independent, unbiased estimates of a mean over the cube, from `count` points.

        `integrand` maps shape (n, d) to (..., n), and the result has shape (..., replicates).
        """
        size = power_of_two(count / REPLICATES)
        values = integrand(self.spread_points(size, count // size))
        return np.asarray(values.reshape(*values.shape[:-1], -1, size).mean(axis=-1))

    @cached_property
    def _sobol(self) -> Sobol:
        return Sobol(self.d, bits=BITS, rng=int(self.rng.integers(2**63)))


def standard_error(samples: Floats) -> Floats:
    """Return that of the mean along the last axis, widened so that two of them cover 95%."""
    count = samples.shape[-1]
    if count < 2:
        return np.zeros(samples.shape[:-1])
    widening = stdtrit(count - 1, ndtr(2.0)) / 2
    return np.asarray(widening * samples.std(axis=-1, ddof=1) / math.sqrt(count))


def penalty_level(values: Floats) -> float | None:
    """Return a level that parts ordinary values from penalties far below them, if there are any.

    >>> penalty_level(np.array([*range(10), -1e9])), penalty_level(np.arange(10.0))
    (-891.0, None)
    """
    levels = np.unique(values)[::-1]
    depths = levels[0] - levels[max(len(levels) // 50, 5) :]
    above = depths[:-1][depths[1:] > 300 * depths[:-1]]
    return float(levels[0] - 100 * above[0]) if len(above) else None


def power_of_two(limit: float) -> int:
    """Return the greatest power of two within `limit`, or 1."""
    return 1 << (max(int(limit), 1).bit_length() - 1)


def in_domain(x: Floats, bounds: Floats) -> Floats:
    """Map points of the unit cube to the domain, and its faces exactly to the bounds."""
    low, high = bounds.T
    return np.asarray(np.clip((1 - x) * low + x * high, low, high))


def _scaled(disturbance: Disturbance, coordinates: Ints) -> Disturbance:
    def scale(law: Law | None, width: float) -> Law | None:
        return law and Law(lambda t: law.cdf(t * width), lambda u: law.quantile(u) / width)

    widths = np.diff(disturbance.bounds)
    return Disturbance(
        np.tile([0.0, 1.0], (len(coordinates), 1)),
        (disturbance.box / widths)[coordinates],
        tuple(scale(disturbance.laws[j], widths[j, 0]) for j in coordinates),
    )
