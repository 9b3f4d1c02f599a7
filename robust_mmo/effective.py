"""The true effective fitness of the built-in functions, by quadrature, and its maxima."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial.legendre import leggauss

from robust_mmo.checks import Floats
from robust_mmo.disturbance import Disturbance
from robust_mmo.formulas import KINKS, Curve, Form, Formula, formula

# Gauss-Legendre on [0, 1]. Five nodes are exact for TP8 and TP9, which are of degree 6 at most.
NODES, WEIGHTS = (leggauss(5)[0] + 1) / 2, leggauss(5)[1] / 2
PANELS = 1024
# Panels shrink geometrically towards a kink, which copes with the roots in TP3 and TP7 too.
GRADING = 0.1 * 0.8 ** np.arange(130)
# Maxima whose values agree this well, relative to the function's range, are equally high.
TIE = 1e-10


class CurveMean:
    """The mean of a curve over any interval, from a table of its integral over small panels."""

    def __init__(self, curve: Curve, low: float, high: float) -> None:
        self.curve = formula(Form.SUM, [curve])
        steps = (high - low) * np.concatenate([-GRADING, [0], GRADING])
        graded = [kink + steps for kink in KINKS.get(curve, ())]
        edges = np.concatenate([np.linspace(low, high, PANELS + 1), *graded])
        self.edges = np.unique(edges.clip(low, high))
        areas = np.diff(self.edges) * self._smooth_mean(self.edges[:-1], self.edges[1:])
        self.integral = np.concatenate([[0], np.cumsum(areas)])

    def __call__(self, start: Floats, stop: Floats) -> Floats:
        first = np.searchsorted(self.edges, start)
        last = np.maximum(np.searchsorted(self.edges, stop, side="right") - 1, first)
        # The two ends are integrated afresh, so that a narrow window suffers no cancellation.
        left = np.minimum(self.edges[first], stop)
        right = np.minimum(self.edges[last], stop)
        head = self._smooth_mean(start, left)
        area = (left - start) * head + (stop - right) * self._smooth_mean(right, stop)
        area += self.integral[last] - self.integral[first]
        return np.asarray(np.divide(area, stop - start, out=head, where=stop > start))

    def _smooth_mean(self, start: Floats, stop: Floats) -> Floats:
        nodes = start[:, None] + (stop - start)[:, None] * NODES
        return np.asarray((self.curve(nodes.reshape(-1, 1)).reshape(nodes.shape) * WEIGHTS).sum(1))


@dataclass(frozen=True, eq=False)
class EffectiveFitness:
    """The mean of a built-in function over the disturbance box, intersected with the domain."""

    function: Formula
    disturbance: Disturbance

    def __call__(self, x: Floats) -> Floats:
        if self.function.form not in (Form.SUM, Form.PRODUCT):
            nodes = np.array(list(product(NODES, NODES)))
            values = self.function(self.disturbance.apply(x[:, None], nodes).reshape(-1, 2))
            weights = np.outer(WEIGHTS, WEIGHTS).ravel()
            return np.asarray((values.reshape(-1, len(nodes)) * weights).sum(axis=1))
        means = np.array([self.factor(k, x[:, k]) for k in range(x.shape[1])])
        combine = np.sum if self.function.form == Form.SUM else np.prod
        return np.asarray(self.function.scale * combine(means, axis=0))

    def factor(self, k: int, t: Floats) -> Floats:
        """Return the effective value of the curve of coordinate k."""
        return self._means[self.function.curves[k]](*self.disturbance.window(k, t))

    @cached_property
    def _means(self) -> dict[int, CurveMean]:
        domains = dict(zip(self.function.curves, self.disturbance.bounds, strict=True))
        return {curve: CurveMean(Curve(curve), *domain) for curve, domain in domains.items()}


def global_maxima(function: Callable[[Floats], Floats], bounds: Floats) -> Floats:
    """Return all global maxima of a function of one or two variables, in lexical order.

    Every peak of a grid is climbed on ever finer grids, which needs no smoothness. The first grid
    resolves the narrowest peak of the built-in functions about ten times over.
    """
    d, low, high = len(bounds), bounds[:, 0], bounds[:, 1]
    cells = 2000 if d == 1 else 60
    grid = _lattice(np.linspace(0, 1, cells + 1), d) * (high - low) + low
    heights = function(grid.clip(low, high)).reshape((cells + 1,) * d)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(heights, 1, "edge"), (3,) * d)
    is_peak = heights == around.reshape(*heights.shape, -1).max(axis=-1)
    x = grid[is_peak.ravel()].clip(low, high)
    # The centre comes first, so that a point moves only to a strictly higher one.
    pattern = _lattice(np.array([0, -1, 1, -2, 2, -3, 3]), d) * (high - low) / cells
    for level in range(1, 31):
        trials = (x[:, None] + pattern / 3**level).clip(low, high)
        values = function(trials.reshape(-1, d)).reshape(len(x), -1)
        x = trials[np.arange(len(x)), values.argmax(axis=1)]
    return highest(x, function(x), np.ptp(heights))


def highest(x: Floats, values: Floats, scale: float) -> Floats:
    """Return the points whose values tie for first place."""
    return np.asarray(x[values >= values.max() - TIE * scale])


def _lattice(axis: Floats, d: int) -> Floats:
    return np.stack(np.meshgrid(*[axis] * d, indexing="ij"), axis=-1).reshape(-1, d)
