"""What is added to a design before it is evaluated, truncated to the domain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftlab_base import InputError

Floats = NDArray[np.float64]

# A discrete distribution has no quantile at which it reaches exactly these levels.
PROBE_LEVELS = np.sqrt([0.1, 0.5])


@dataclass(frozen=True)
class Law:
    """The distribution of the offset in one coordinate, where it is not uniform."""

    cdf: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Disturbance:
    """Independent offsets, one for each coordinate, given that the point stays in the domain.

    Where truncation leaves a coordinate no room, it is held at the nearest bound.

    >>> one_sided = Disturbance.parse([(0, 0.5)], bounds=[(0, 1)])
    >>> one_sided.apply(np.array([[0.25], [0.75]]), np.array([0.5]))
    array([[0.5  ],
           [0.875]])
    """

    bounds: Floats
    """The domain, with shape (d, 2)."""
    box: Floats
    """The least and the greatest offset, with shape (d, 2). A distribution's may be infinite."""
    laws: tuple[Law | None, ...]
    """For each coordinate its distribution, or None where it is uniform on `box`."""

    @classmethod
    def parse(cls, given: object, bounds: ArrayLike) -> "Disturbance":
        """Read one entry for each coordinate, or a single entry for all of them.

        An entry is a pair `(low, high)`, a half-width, or a continuous SciPy distribution. In two
        dimensions a bare pair of numbers is one entry if it starts below zero, and is otherwise
        refused, as it could be two half-widths too.
        """
        domain = np.array(bounds, dtype=np.float64).reshape(-1, 2)
        entries = [_read(entry, j) for j, entry in enumerate(_entries(given, len(domain)))]
        box = np.array([support for support, _ in entries], dtype=np.float64)
        return cls(domain, box, tuple(law for _, law in entries))

    @property
    def uniform(self) -> bool:
        """Whether the disturbance is uniform on `box`."""
        return all(law is None for law in self.laws)

    @cached_property
    def medians(self) -> list[float]:
        """The median offset of each coordinate, before truncation."""
        return [
            float(ends.mean() if law is None else law.quantile(np.array([0.5]))[0])
            for ends, law in zip(self.box, self.laws, strict=True)
        ]

    def apply(self, x: Floats, u: Floats) -> Floats:
        """Disturb the designs `x` by the quantiles `u`. Both have shape (..., d), and broadcast.

        With `u` uniform on the unit cube, the mean of f at the result is f_eff(x).
        """
        moved = np.empty(np.broadcast_shapes(x.shape, u.shape))
        for j in range(len(self.laws)):
            moved[..., j] = self.quantile(j, x[..., j], u[..., j])
        return moved

    def quantile(self, j: int, x: Floats, u: Floats) -> Floats:
        """Return the quantiles `u` of coordinate `j`, after the design value `x` is disturbed."""
        start, stop = self.window(j, x)
        law = self.laws[j]
        if law is None:
            return np.minimum(start + u * (stop - start), stop)
        below, above = law.cdf(np.subtract.outer(self.bounds[j], x))
        levels = np.where(above > below, below + u * (above - below), 0.5)
        return np.clip(x + law.quantile(levels), start, stop)

    def cdf(self, j: int, x: Floats, t: Floats) -> Floats:
        """Return the chance that coordinate `j` is at most `t`, once the value `x` is disturbed."""
        start, stop = self.window(j, x)
        law = self.laws[j]
        if law is None:
            part, whole = np.clip(t, start, stop) - start, stop - start
        else:
            below, above = law.cdf(np.subtract.outer(self.bounds[j], x))
            part, whole = np.clip(law.cdf(t - x), below, above) - below, above - below
        held = (t >= np.clip(x + self.medians[j], start, stop)).astype(np.float64)
        return np.asarray(np.divide(part, whole, out=held, where=whole > 0))

    def window(self, j: int, x: Floats) -> tuple[Floats, Floats]:
        """Return the ends of the interval that coordinate `j` can reach from the value `x`."""
        low, high = self.bounds[j]
        return np.clip(x + self.box[j, 0], low, high), np.clip(x + self.box[j, 1], low, high)


def _entries(given: Any, d: int) -> list[Any]:
    """Return one entry for each of the d coordinates."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, str) or not isinstance(given, Sequence):
        return [given] * d
    if len(given) == 2 and all(isinstance(entry, Real) for entry in given):
        if d != 2 or given[0] < 0:
            return [given] * d
        low, high = given
        raise InputError(
            f"The disturbance {given} is ambiguous in two dimensions: write [({low}, {high})] for "
            f"one interval, or [(-{low}, {low}), (-{high}, {high})] for two half-widths."
        )
    if len(given) not in (1, d):
        raise InputError(f"The disturbance has {len(given)} entries, but the bounds have {d}.")
    return list(given) * (d // len(given))


def _read(entry: Any, j: int) -> tuple[tuple[float, float], Law | None]:
    """Return the support of one entry, and its law unless it is uniform."""
    name = f"The disturbance of coordinate {j}"
    if hasattr(entry, "cdf"):
        return _read_distribution(entry, name)
    try:
        ends = np.asarray(entry, dtype=np.float64)
        low, high = (ends * [-1, 1] if ends.ndim == 0 else ends.reshape(2)).tolist()
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low <= high < np.inf:
        raise InputError(
            f"{name} must be a finite pair (low, high) with low <= high, a half-width of at least "
            f"0 or a SciPy distribution, not {entry!r}."
        )
    return (low, high), None


def _read_distribution(entry: Any, name: str) -> tuple[tuple[float, float], Law]:
    """Take a frozen distribution, such as `norm(0, 0.1)`, or a random variable, as `Normal()`."""
    from scipy import stats  # slow to import, and loaded already by whoever made `entry`

    if isinstance(entry, stats.Normal):
        # Once pickled for a worker, SciPy 1.17's would silently be the standard normal.
        entry = stats.norm(entry.mean(), entry.standard_deviation())
    quantile = getattr(entry, "ppf", None) or getattr(entry, "icdf", None)
    if quantile is None:
        raise InputError(f"{name} must be univariate: give one distribution for each coordinate.")
    try:
        low, high = entry.support()
        probes = quantile(PROBE_LEVELS)
    except (TypeError, ValueError):
        low = high = np.nan
    if np.ndim(low) or not low < high:
        raise InputError(f"{name} needs valid, scalar parameters, as in scipy.stats.norm(0, 0.1).")
    if not np.allclose(entry.cdf(probes), PROBE_LEVELS, rtol=1e-7):
        raise InputError(f"{name} must be a continuous distribution.")
    return (float(low), float(high)), Law(entry.cdf, quantile)
