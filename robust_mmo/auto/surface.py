"""A piecewise polynomial on a grid of cells in the unit cube, and its mean under a disturbance."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.interpolate import PPoly
from scipy.special import ndtr, roots_sh_legendre

from robust_mmo.checks import Floats, Ints
from robust_mmo.disturbance import Disturbance

# While searching, a distribution is a histogram with its edges at these quantiles.
BIN_LEVELS = ndtr(np.linspace(-4.5, 4.5, 49))
# A window that is narrower is read at one point, since a difference of integrals would cancel.
NARROW = 1e-6
# Quantile functions are steep at both ends, so the pieces of the exact quadrature shrink there.
TAIL = 2.0 ** -np.arange(6, 46)
GRADED_LEVELS = np.concatenate([TAIL, np.linspace(0, 1, 33), 1 - TAIL])

gauss_rule = cache(roots_sh_legendre)


@dataclass(frozen=True)
class Axis:
    """One coordinate: its panels, and its disturbance."""

    edges: Floats
    disturbance: Disturbance
    j: int

    def panel(self, t: Floats) -> Ints:
        """Return the panel that holds each `t`."""
        return np.searchsorted(self.edges[1:-1], t)

    def powers(self, t: Floats, panel: Ints, terms: int) -> Floats:
        """Return the powers of the place of each `t` within its panel, along a new last axis."""
        place = (t - self.edges[panel]) / np.diff(self.edges)[panel]
        return np.asarray(place[..., None] ** np.arange(terms))

    def levels(self, x: Floats) -> Floats:
        """Return the quantiles at which the disturbed designs `x` cross each edge."""
        levels = self.disturbance.cdf(self.j, x[..., None], self.edges)
        levels[..., 0], levels[..., -1] = 0, 1
        return levels

    def moments(self, x: Floats, terms: int, order: int) -> Floats:
        """Return the mean of each power on each panel for one design, by Gauss's rule."""
        cuts = self.levels(x)
        cuts = np.unique(cuts) if self._uniform else np.union1d(cuts, GRADED_LEVELS)
        nodes, weights = gauss_rule(order)
        lengths = np.diff(cuts)[:, None]
        t = self.disturbance.quantile(self.j, x, cuts[:-1, None] + lengths * nodes)
        panel, moments = self.panel(t), np.zeros((len(self.edges) - 1, terms))
        np.add.at(moments, panel, (lengths * weights)[..., None] * self.powers(t, panel, terms))
        return moments

    def smooth(self, coefficients: Floats, x: Floats) -> Floats:
        """Average curves over the histogram. Shape (panels, terms, ...) becomes (..., len(x))."""
        panels, terms, *rest = coefficients.shape
        scales = np.diff(self.edges)[:, None, None] ** np.arange(terms)[:, None]
        scaled = (coefficients.reshape(panels, terms, -1) / scales).swapaxes(0, 1)[::-1]
        curves = PPoly.construct_fast(np.ascontiguousarray(scaled), self.edges)
        offsets, density, median = self._histogram
        ends = np.clip(x[:, None] + offsets, 0, 1)
        narrow = ends[:, -1] - ends[:, 0] < NARROW
        mass = np.diff(ends) @ density + narrow
        means = density @ np.diff(curves.antiderivative()(ends), axis=1) / mass[:, None]
        if narrow.any():
            means[narrow] = curves(np.clip(x[narrow] + median, 0, 1))
        return np.asarray(means.T.reshape(*rest, len(x)))

    @property
    def _uniform(self) -> bool:
        return self.disturbance.laws[self.j] is None

    @cached_property
    def _histogram(self) -> tuple[Floats, Floats, float]:
        law, median = self.disturbance.laws[self.j], self.disturbance.median(self.j)
        if law is None:
            return self.disturbance.box[self.j], np.ones(1), median
        offsets = law.quantile(BIN_LEVELS) + 1e-9 * np.arange(len(BIN_LEVELS))
        return offsets, np.diff(BIN_LEVELS) / np.diff(offsets), median


@dataclass(frozen=True)
class Surface:
    """A polynomial on each cell, in powers of the place within the cell, from 0 to 1."""

    axes: list[Axis]
    layers: list[Floats]
    """Coefficients, with the shape (panels, terms) for each axis in turn, that add up to the whole.

    A running integral through a huge penalty would lose all digits, so that has its own layer.
    """

    def __call__(self, points: Floats) -> Floats:
        """Return the values at points of shape (k, d)."""
        table = self._coefficients
        panels = [axis.panel(t) for axis, t in zip(self.axes, points.T, strict=True)]
        values = table[tuple(index for panel in panels for index in (panel, slice(None)))]
        for axis, t, panel in zip(self.axes, points.T, panels, strict=True):
            values = np.einsum("ka...,ka->k...", values, axis.powers(t, panel, table.shape[1]))
        return values

    def scan(self, designs: list[Floats]) -> Floats:
        """Return the approximate effective values on the product of one list for each axis."""
        tables = self.layers
        for axis, x in zip(self.axes, designs, strict=True):
            tables = [axis.smooth(table, x) for table in tables]
        return np.asarray(sum(tables))

    def effective(self, x: Floats) -> Floats:
        """Return the approximate effective values at designs of shape (..., d)."""
        columns = [np.unique(t, return_inverse=True) for t in np.moveaxis(x, -1, 0)]
        table = self.scan([values for values, _ in columns])
        return np.asarray(table[tuple(rows for _, rows in columns)])

    def exact(self, x: Floats) -> tuple[float, float]:
        """Return the effective value at one design, and the error of its quadrature."""
        means = []
        for order in 8, 6:
            table = self._coefficients
            for axis, value in zip(self.axes, x, strict=True):
                table = np.tensordot(axis.moments(np.array(value), table.shape[1], order), table)
            means.append(float(table))
        return means[0], abs(means[1] - means[0])

    @cached_property
    def _coefficients(self) -> Floats:
        return np.asarray(sum(self.layers))
