"""What all writers share: the numbers of a chain as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from markov.chains.chain import Chain
from markov.chains.vectors import Integers, Mask, Rationals, Vector, objects

Texts = NDArray[np.object_]

# Lines that are joined before they are written.
BATCH = 1 << 16


@dataclass(frozen=True)
class Listing:
    """A chain ready to write: its matrix row by row, the diagonal included, and its annotations."""

    size: int
    rows: Integers
    columns: Integers
    probabilities: Texts
    labels: dict[str, Mask]
    rewards: dict[str, Texts]
    exact: bool
    title: str

    @classmethod
    def of(
        cls, chain: Chain, labels: dict[str, Mask], rewards: dict[str, Vector], exact: bool
    ) -> "Listing":
        """Write out the numbers."""
        stay = chain.stay(exact)
        loops = np.flatnonzero(stay.support())
        rows, columns = np.r_[chain.moves.tails, loops], np.r_[chain.moves.heads, loops]
        order = np.argsort(rows * chain.size + columns, kind="stable")
        numbers = np.r_[texts(chain.probabilities(exact)), texts(stay[loops])][order]
        written = {name: texts(values) for name, values in rewards.items()}
        title = " ".join(chain.name.split())
        return cls(chain.size, rows[order], columns[order], numbers, labels, written, exact, title)

    def triples(self, base: int) -> Iterator[str]:
        """Yield the lines "row column probability", with states numbered from `base`."""
        for first, last in pairwise(range(0, len(self.rows) + BATCH, BATCH)):
            rows, columns = ((x[first:last] + base).tolist() for x in (self.rows, self.columns))
            entries = zip(rows, columns, self.probabilities[first:last].tolist(), strict=True)
            yield "".join([f"{row} {column} {number}\n" for row, column, number in entries])

    def label_lists(self, names: list[str]) -> list[str]:
        """Return for each state the `names` of its labels, each after a space."""
        lists = np.full(self.size, "", dtype=object)
        for name, states in zip(names, self.labels.values(), strict=True):
            lists[states] += f" {name}"
        return list(lists)


def texts(values: Vector) -> Texts:
    """Write fractions in full, and other numbers with all the digits of a double."""
    if isinstance(values, Rationals):
        return objects(map(str, values.values))
    balls = values.enclosed()
    doubles = balls.floats()[0]
    distinct, places = np.unique(doubles, return_inverse=True)
    written = objects(repr(x).removesuffix(".0") for x in (distinct + 0.0).tolist())[places]
    size = np.abs(doubles)
    for place in np.flatnonzero((balls.mid != 0) & ((size < 1e-300) | (size > 1e300))).tolist():
        written[place] = balls.ball(place).mid().str(17, radius=False, more=True)
    return written
