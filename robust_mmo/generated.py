"""Seeded problems that are harder than the paper's: rotated, no sum, and of no low rank.

f is a sum of Gaussian peaks, each stretched along an axis of its own in a random direction. Beside
each broad peak stands a narrow one that is taller than any broad one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from robust_mmo.checks import Floats, whole
from robust_mmo.disturbance import Disturbance
from robust_mmo.problems import Problem

MAX_DIMENSION = 10
# A peak is at most sqrt(1 + 3²) times as long as it is wide. The trapezoid rule with this step
# then errs by 2 exp(-2π² / (10 × 0.25²)) = 4e-14 of its height, and the tails cut hold 1e-15.
MAX_STRETCH, STEP = 3.0, 0.25
SHIFTS = np.arange(-32, 33) * STEP
SHIFT_WEIGHTS = STEP * np.exp(-(SHIFTS**2) / 2) / math.sqrt(2 * math.pi)


@dataclass(frozen=True, eq=False)
class Hills:
    """A sum of Gaussian peaks with the covariances width² (I + axis axisᵀ)."""

    centres: Floats
    heights: Floats
    widths: Floats
    axes: Floats

    def __call__(self, x: Floats) -> Floats:
        offsets = x[:, None] - self.centres
        along = np.einsum("kpd,pd->kp", offsets, self.axes)
        squares = np.einsum("kpd,kpd->kp", offsets, offsets) - along**2 / self.elongations
        return np.asarray((np.exp(-squares / (2 * self.widths**2)) * self.heights).sum(axis=1))

    @property
    def elongations(self) -> Floats:
        """The variance of each peak along its axis, over that across it."""
        return np.asarray(1 + (self.axes**2).sum(axis=1))

    def window_means(self, start: Floats, stop: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each peak's mean over one box, and the sum's slopes in the box's two corners.

        A stretched peak is a round one whose centre is shifted along the axis by a normal amount,
        and the mean of a round one is a product of error functions.
        """
        widths = self.widths[:, None, None]
        shifted = self.centres[:, None] + widths * SHIFTS[:, None] * self.axes[:, None]
        low, high = (start - shifted) / widths, (stop - shifted) / widths
        # Reflected into the lower tail, the difference keeps its digits.
        masses = np.abs(np.subtract(*ndtr(np.where(low > 0, -1, 1) * np.array([high, low]))))
        areas = math.sqrt(2 * math.pi) * widths * masses + 1e-300
        terms = (areas / (stop - start)).prod(axis=2) * SHIFT_WEIGHTS
        terms *= (self.heights * np.sqrt(self.elongations))[:, None]
        slopes = [
            np.einsum("ps,psd->d", terms, np.exp(-(end**2) / 2) / areas - 1 / (stop - start))
            for end in (low, high)
        ]
        return terms.sum(axis=1), -slopes[0], slopes[1]


@dataclass(frozen=True, eq=False)
class EffectiveHills:
    """The effective fitness of `hills`, within 1e-12."""

    hills: Hills
    disturbance: Disturbance

    def __call__(self, x: Floats) -> Floats:
        return np.array([self.with_slope(design)[0] for design in x])

    def with_slope(self, x: Floats) -> tuple[float, Floats]:
        """Return the value and the gradient at one design."""
        start, stop = np.clip(x + self.disturbance.box.T, 0, 1)
        means, by_start, by_stop = self.hills.window_means(start, stop)
        return float(means.sum()), by_start * (start > 0) + by_stop * (stop < 1)

    def summit(self, start: Floats) -> Floats:
        """Return the local maximum that an ascent from `start` reaches."""

        def cost(steps: Floats) -> tuple[float, Floats]:
            value, slope = self.with_slope(steps / 100)
            return -value, -slope / 100

        # The first step has length one, and must not leave the hill.
        ascent = minimize(
            cost,
            100 * start,
            jac=True,
            bounds=[(0, 100)] * len(start),
            method="L-BFGS-B",
            tol=1e-14,
        )
        return np.asarray(ascent.x / 100)


def generated(seed: int, d: int | None = None) -> Problem:
    """Return the problem `G<seed>` on the unit cube, with a budget of 5000 d. By default d = 2.

    >>> generated(1, d=3).budget
    15000
    """
    d = 2 if d is None else whole(d, "d", least=2, most=MAX_DIMENSION)
    return _generated(whole(seed, "The seed", least=0), d)


@lru_cache(maxsize=64)
def _generated(seed: int, d: int) -> Problem:
    rng = np.random.default_rng([seed, d])
    reach = rng.uniform(0.04, 0.1, d)
    disturbance = Disturbance.parse(reach[:, None] * [-1, 1], [(0, 1)] * d)
    hills = _draw_hills(rng, reach)
    f_eff = EffectiveHills(hills, disturbance)
    summits = np.array([f_eff.summit(start) for start in _starts(hills.centres, reach)])
    # A window that a bound cuts short is narrower, which can raise a second summit beside it.
    for _ in range(2):
        _, best = np.unique(-f_eff(summits).round(6), return_index=True)
        moved = [start for x in summits[best[:4]] for start in _near_bounds(x, reach)]
        summits = np.vstack([summits, *map(f_eff.summit, moved)])
    return Problem(
        f"G{seed}",
        f=hills,
        f_eff=f_eff,
        bounds=disturbance.bounds,
        disturbance=disturbance,
        budget=5000 * d,
        robust_optima=summits[[f_eff(summits).argmax()]],
        niche_radius=0.05,
        category="Generated",
    )


def _starts(centres: Floats, reach: Floats) -> Floats:
    """Return every peak, and designs whose window covers one peak and leans towards another."""
    apart = centres - centres[:, None]
    distances = np.abs(apart / reach).max(axis=2)
    own, other = np.nonzero(
        (distances > 0) & (distances <= np.maximum(np.sort(distances)[:, 1:2], 4))
    )
    leaning = centres[own] + np.clip(apart[own, other] / 2, -0.8 * reach, 0.8 * reach)
    return np.unique(np.vstack([centres, leaning]).round(9), axis=0)


def _near_bounds(x: Floats, reach: Floats) -> Iterator[Floats]:
    """Yield `x` with one coordinate moved to where its window is cut by half, a little, or not."""
    for j in np.flatnonzero(np.minimum(x, 1 - x) < 2.5 * reach):
        for distance in np.array([0, 0.6, 1.4]) * reach[j]:
            yield np.where(np.arange(len(x)) == j, abs(round(x[j]) - distance), x)


def _draw_hills(rng: np.random.Generator, reach: Floats) -> Hills:
    d, count = len(reach), len(reach) + 4

    def vectors(lengths: Floats) -> Floats:
        directions = rng.normal(size=(count, d))
        return np.asarray(directions * (lengths / np.linalg.norm(directions, axis=1))[:, None])

    centres = rng.uniform(0.05, 0.95, (count, d))
    widths = rng.uniform(0.04, 0.08, count) * math.sqrt(d / 2)
    axes, narrow_axes = (vectors(rng.uniform(1, MAX_STRETCH, count)) for _ in range(2))
    # Heights make up for what the disturbance takes, so that the broadest peak need not win.
    kept = ((1 + reach**2 / (3 * widths[:, None] ** 2)) ** -0.5).prod(axis=1)
    heights = rng.uniform(0.6, 1, count) / kept
    beside = np.clip(centres + vectors(rng.uniform(2, 3, count) * widths), 0.02, 0.98)
    narrow_widths = rng.uniform(0.1, 0.2, count) * reach.mean() * (d / 2) ** 0.7
    return Hills(
        np.vstack([centres, beside]),
        np.append(heights, rng.uniform(1.5, 2.5, count) * heights.max()),
        np.append(widths, narrow_widths),
        np.vstack([axes, narrow_axes]),
    )
