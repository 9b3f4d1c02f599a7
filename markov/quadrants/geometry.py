"""The four quadrants around OPT, in coordinates in which they all look alike."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Count = TypeVar("Count", int, NDArray[Any])


@dataclass(frozen=True)
class Quadrant:
    """The states at distance u ≥ 1 from the half-axis ahead, and v ≥ 0 from the one behind.

    An iteration lowers u with probability (F + u)/2n and raises v with probability (G − v)/2n.
    At u = 0 the walk is in the next quadrant, with v as its new u, or at OPT if v = 0.
    """

    n: int
    optimum: tuple[int, int]
    ahead: tuple[int, int]
    """The change in (i, j) that lowers u."""
    outward: tuple[int, int]
    """The change in (i, j) that raises v."""

    @property
    def f(self) -> int:
        """F, the bits that could still move the walk ahead when it reaches u = 0."""
        return self._room(self.ahead)

    @property
    def g(self) -> int:
        """G, the largest v."""
        return self._room(self.outward)

    @property
    def depth(self) -> int:
        """The largest u."""
        return self.n - self.f

    def counts(self, u: Count, v: Count) -> tuple[Count, Count]:
        """Return (i, j)."""
        i, j = (
            centre - ahead * u if ahead else centre + outward * v
            for centre, ahead, outward in zip(self.optimum, self.ahead, self.outward, strict=True)
        )
        return i, j

    def distances(self, i: Count, j: Count) -> tuple[Count, Count]:
        """Return (u, v). The state is in this quadrant if u ≥ 1 and v ≥ 0."""
        right, up = i - self.optimum[0], j - self.optimum[1]
        return (
            -(self.ahead[0] * right + self.ahead[1] * up),
            self.outward[0] * right + self.outward[1] * up,
        )

    def _room(self, direction: tuple[int, int]) -> int:
        centre = self.optimum[0] if direction[0] else self.optimum[1]
        return self.n - centre if sum(direction) > 0 else centre


def quadrants_around(n: int, optimum: tuple[int, int]) -> list[Quadrant]:
    """Return Q1 to Q4, in the order in which the walk visits them."""
    right, up, left, down = (1, 0), (0, 1), (-1, 0), (0, -1)
    moves = [(right, up), (down, right), (left, down), (up, left)]
    return [Quadrant(n, optimum, ahead, outward) for ahead, outward in moves]
