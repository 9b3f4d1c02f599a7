"""A first guess at the hitting times on the half-axes, from a few dozen unknowns.

They are smooth in log(u + scale), so a polynomial through a few nodes holds them to rounding
level. Nothing here needs to be rigorous, because the guess is checked at every u afterwards.
"""

import math
from collections.abc import Sequence

import numpy as np

from markov.quadrants.axes import Worked
from markov.quadrants.crossing import Crossing, crossing_times
from markov.quadrants.cutoff import Cutoff, axis_lengths, noise
from markov.quadrants.geometry import Floats, Quadrant

FEWEST_NODES = 14
NODES_PER_E_FOLD = 7
# Interpolate this many points at a time, to stay within the cache.
CHUNK = 1024


class Interpolation:
    """Polynomials in log(u + scale) that vanish at 0, given by their values at integer nodes."""

    def __init__(self, length: int, scale: float) -> None:
        self.scale = scale
        extent = math.log1p(length / scale)
        count = FEWEST_NODES + int(NODES_PER_E_FOLD * extent)
        chebyshev = extent * (1 - np.cos(np.linspace(0, np.pi, 8 * count))) / 2
        candidates = np.rint(scale * np.expm1(chebyshev)).astype(np.int64)
        every = candidates[_leja(np.log1p(candidates / scale) * (4 / extent), count)]
        self.nodes = every[1:]
        self._places = np.log1p(every / scale)
        gaps = self._places[:, None] - self._places + np.eye(every.size)
        self._weights = 1 / np.prod(gaps * (4 / extent), axis=1)

    def matrix(self, points: range) -> Floats:
        """Return the map from values at the nodes to values at `points` (barycentric form)."""
        gaps = np.log1p(np.arange(points.start, points.stop) / self.scale)[:, None] - self._places
        terms = self._weights / (gaps + 1e-200)  # a point on a node takes that node's value
        result: Floats = terms[:, 1:] / terms.sum(axis=1, keepdims=True)
        return result

    def __call__(self, values: Floats, length: int) -> Floats:
        """Return the polynomial at 0..length."""
        points = range(length + 1)
        return np.concatenate(
            [self.matrix(points[k : k + CHUNK]) @ values for k in points[::CHUNK]]
        )


def guess_times(quadrants: Sequence[Quadrant], cutoff: Cutoff, worked: Worked) -> list[Floats]:
    """Return approximate hitting times on each half-axis, as far as crossings from the cut go."""
    lengths = _closed_lengths(quadrants, cutoff.radius)
    spread = math.sqrt(noise(quadrants))
    bases = [
        Interpolation(length, min(q.f + 1, spread * q.n / q.g) / 2)
        for q, length in zip(quadrants, lengths, strict=True)
    ]
    steps = []
    for index, (q, basis) in enumerate(zip(quadrants, bases, strict=True)):
        following = bases[(index + 1) % 4]
        matrix = np.zeros((basis.nodes.size, following.nodes.size))
        crossing = Crossing(q.f, q.g, range(1, lengths[index] + 1))
        for which, columns, entries in crossing.pieces(basis.nodes):
            matrix[which] += entries @ following.matrix(columns)
            worked(entries.size)
        steps.append((crossing_times(q.n, q.f, lengths[index])[0][basis.nodes], matrix))
    lap_time, lap = steps[3]
    for times, matrix in steps[2::-1]:
        lap_time, lap = times + matrix @ lap_time, matrix @ lap
    at_nodes = np.linalg.solve(np.eye(len(lap)) - lap, lap_time)
    guesses = []
    for index in (3, 2, 1, 0):
        times, matrix = steps[index]
        at_nodes = times + matrix @ at_nodes
        reach = max(
            cutoff.lengths[index], _farthest_exit(quadrants[index - 1], cutoff.lengths[index - 1])
        )
        guesses.append(bases[index](at_nodes, reach))
    return guesses[::-1]


def _leja(places: Floats, count: int) -> list[int]:
    """Choose the first place, then each time the one with the largest product of distances.

    Unlike rounded Chebyshev points, these stay well conditioned where the integers are sparse.
    """
    chosen, product = [0], places - places[0]
    while len(chosen) < count and product[best := int(product.argmax())] > 0:
        chosen.append(best)
        product *= abs(places - places[best])
    return sorted(chosen)


def _closed_lengths(quadrants: Sequence[Quadrant], radius: float) -> list[int]:
    """Return lengths that no crossing leaves, since a cut would put a kink in the solution."""
    while True:
        lengths = axis_lengths(quadrants, radius)
        if all(_farthest_exit(quadrants[k - 1], lengths[k - 1]) <= lengths[k] for k in range(4)):
            return lengths
        radius *= 1.5


def _farthest_exit(quadrant: Quadrant, u: int) -> int:
    row = range(u, u + 1)
    return Crossing(quadrant.f, quadrant.g, row).likely_exits(row)[-1]
