"""The entries of a transition matrix as a user gives them, checked.

Rounded entries miss a row sum of 1 slightly. A self-loop that is not small takes up the difference,
so that the rates stay as given. Any other row is divided by its sum.
"""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from driftlab_base import InputError
from markov.chains.conversions import as_numbers
from markov.chains.runs import long_sums
from markov.chains.vectors import UNIT, Balls, Floats, Integers, Mask, Rationals, scale

# Ten digits an entry, which is what Storm writes, miss 1 by less than this.
SUM_TOLERANCE = 1e-9
# The relative error of an entry as a double. A fraction is rounded to 64 bits on the way.
ROUNDING = 1.01 * UNIT
LARGE_LOOP = 1 / 32


class FractionMatrix(dict[tuple[int, int], Fraction]):
    """A sparse square matrix of fractions. `matrix[s, t]` is zero where nothing is stored."""

    def __init__(self, size: int = 0) -> None:
        super().__init__()
        self.shape = (size, size)

    def __missing__(self, place: tuple[int, int]) -> Fraction:
        return Fraction(0)

    def toarray(self) -> NDArray[Any]:
        """Return a dense NumPy array of fractions."""
        dense = np.full(self.shape, Fraction(0), dtype=object)
        for place, value in self.items():
            dense[place] = value
        return dense


@dataclass(eq=False)
class Entries:
    """The entries of a matrix, row by row, with no place twice."""

    bounds: Integers
    columns: Integers
    numbers: NDArray[Any]
    """The entries, or with `codes` the distinct ones."""
    tolerance: float
    """How far a row's sum may be from 1."""
    codes: Integers | None = None
    """Which of `numbers` each entry is. Fractions are slow, and matrices repeat them."""
    names: Sequence[Hashable] | None = None
    locate: Callable[[int], str] | None = None
    """Says where a row stands in its file."""

    @classmethod
    def listed(
        cls, size: int, rows: Any, columns: Any, numbers: Sequence[Any], **details: Any
    ) -> Self:
        """Sort entries that are given in any order."""
        rows, columns = np.asarray(rows, dtype=np.int64), np.asarray(columns, dtype=np.int64)
        order = np.argsort(rows * size + columns, kind="stable")
        bounds = np.r_[0, np.cumsum(np.bincount(rows, minlength=size))]
        distinct: dict[Any, int] = {}
        try:
            codes = [distinct.setdefault((x, type(x)), len(distinct)) for x in numbers]
        except TypeError:
            raise InputError("Each entry of a transition matrix must be one number.") from None
        table = [number for number, _ in distinct]
        details.setdefault("tolerance", tolerance_for(table))
        codes_in_order = np.array(codes, dtype=np.int64)[order]
        return cls(bounds, columns[order], as_numbers(table), codes=codes_in_order, **details)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.bounds) - 1

    def moves(self) -> tuple[Integers, Integers, Floats, Integers | None, Floats, Floats]:
        """Check the matrix, and return the fields of `Moves`."""
        mantissas, exponents = self._approximations
        if not mantissas.min(initial=0) >= 0 or not np.isfinite(mantissas.max(initial=0)):
            place = int(np.argmin((mantissas >= 0) & np.isfinite(mantissas)))
            value = mantissas[place] if exponents is None else self._doubles[place]
            raise InputError(f"{self._row(self._rows[place])} has the entry {value:.6g}.")
        sums, rounding = self._sums
        wrong = np.abs(sums - 1) > self.tolerance + 16 * (UNIT + rounding)
        for row in np.flatnonzero(wrong)[:1]:
            columns = np.bincount(self.columns, self._doubles, self.size)
            hint = "; the columns do, so transpose the matrix" * np.allclose(columns, 1)
            raise InputError(f"{self._row(row)} sums to {sums[row]:.12g}, not to 1{hint}.")
        if not self.tolerance:
            totals = self._exact.sums(self.bounds).values
            for row in np.flatnonzero(totals != 1)[:1]:
                raise InputError(f"{self._row(row)} sums to {totals[row]}, not to 1.")
        kept = self._is_move
        bounds = np.r_[0, np.cumsum(kept)][self.bounds]
        index: Any = np.int32 if max(bounds[-1], self.size) < 2**31 else np.int64
        divisors, errors = self._divisors
        rates = mantissas[kept] / np.repeat(divisors, np.diff(bounds))
        ratio_errors = np.where(divisors == 1, ROUNDING, ROUNDING + UNIT)
        heads = self.columns[kept].astype(index, copy=False)
        return bounds.astype(index), heads, rates, _take(exponents, kept), errors, ratio_errors

    def exact_rates(self) -> Rationals:
        """Return the probability of each move."""
        rates = self._exact[self._is_move]
        if not self.tolerance:
            return rates
        sums = np.where(self.is_lazy, 1, self._exact.sums(self.bounds).values)
        return rates / Rationals(sums[self._rows[self._is_move]])

    def loops(self) -> Balls:
        """Return the diagonal, which is final in the rows that are not lazy."""
        mantissas, exponents = self._approximations
        rows, (divisors, errors) = self._rows[self._is_loop], self._divisors
        shares = mantissas[self._is_loop] / divisors[rows]
        loops = Balls.near(shares, errors[rows], _take(exponents, self._is_loop))
        return loops.placed(rows, self.size)

    @cached_property
    def _rows(self) -> Integers:
        return np.repeat(np.arange(self.size, dtype=self.columns.dtype), np.diff(self.bounds))

    @cached_property
    def _is_loop(self) -> Mask:
        return np.equal(self._rows, self.columns)

    @cached_property
    def _is_move(self) -> Mask:
        return ~self._is_loop & (self._approximations[0] > 0)

    @cached_property
    def is_lazy(self) -> Mask:
        """Whether each row's self-loop takes up its rounding."""
        lazy = np.zeros(self.size, dtype=bool)
        lazy[self._rows[self._is_loop & (self._doubles >= LARGE_LOOP)]] = True
        return lazy

    @cached_property
    def _exact(self) -> Rationals:
        numbers = Rationals.of(self.numbers)
        return numbers if self.codes is None else numbers[self.codes]

    @cached_property
    def _approximations(self) -> tuple[Floats, Integers | None]:
        """Mantissas and exponents, within `ROUNDING`."""
        mantissas, exponents = self.numbers, None
        if self.numbers.dtype == object:
            balls = Balls.of(self.numbers)
            mantissas, exponents = balls.mid, balls.exponent
        elif self.numbers[self.numbers < 1e-100].any():
            mantissas, exponents = np.frexp(self.numbers.astype(np.float64))
            exponents = exponents.astype(np.int64)
        if self.codes is not None:
            mantissas, exponents = mantissas[self.codes], _take(exponents, self.codes)
        return mantissas.astype(np.float64, copy=False), exponents

    @cached_property
    def _doubles(self) -> Floats:
        mantissas, exponents = self._approximations
        with np.errstate(over="ignore"):
            return mantissas if exponents is None else scale(mantissas, exponents)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore"):
            return long_sums(self._doubles, self.bounds)

    @cached_property
    def _divisors(self) -> tuple[Floats, Floats]:
        """What to divide each row by, and the relative error of the quotients."""
        if not self.tolerance:
            return np.ones(self.size), np.full(self.size, ROUNDING)
        sums, rounding = self._sums
        errors = np.where(self.is_lazy, ROUNDING, 2 * ROUNDING + UNIT + rounding)
        return np.where(self.is_lazy, 1, sums), errors

    def _row(self, row: Any) -> str:
        name = row if self.names is None else repr(self.names[row])
        return (
            f"Row {name}" if self.locate is None else f"{self.locate(row)}: the row of state {row}"
        )


def read_entries(given: Any) -> Entries:
    """Return the entries of a matrix, a mapping or a graph."""
    if isinstance(given, Entries):
        return given
    if isinstance(given, FractionMatrix):
        rows, columns = np.array(list(given), dtype=np.int64).reshape(-1, 2).T
        return Entries.listed(given.shape[0], rows, columns, list(given.values()))
    if "networkx" in sys.modules and isinstance(given, sys.modules["networkx"].Graph):
        return _from_pairs(_edges(given), list(given))
    if isinstance(given, Mapping):
        return _from_mapping(given)
    if hasattr(given, "tocsr"):
        _require_square(given.shape)
        matrix = given.tocsr(copy=True)
        matrix.sum_duplicates()
        return _from_machine_numbers(matrix.indptr, matrix.indices, matrix.data)
    is_array = isinstance(given, np.ndarray) or hasattr(given, "to_numpy")
    dense = np.asarray(given) if is_array else np.array(given, dtype=object)
    if dense.ndim == 0:
        raise InputError(
            f"A chain is made from a matrix, a mapping or a graph, not a {type(given).__name__}; "
            "read_chain reads a file, and a model needs no Chain."
        )
    if dense.ndim == 1 and all(hasattr(row, "__len__") for row in dense):
        for index, row in enumerate(dense):
            if len(row) != len(dense):
                raise InputError(f"Row {index} has {len(row)} entries, and needs {len(dense)}.")
    _require_square(dense.shape)
    stored = dense != 0
    rows, columns = np.nonzero(stored)
    if dense.dtype.kind in "OU":
        return Entries.listed(len(dense), rows, columns, dense[stored].tolist())
    return _from_machine_numbers(np.r_[0, np.cumsum(stored.sum(axis=1))], columns, dense[stored])


def _from_machine_numbers(bounds: Integers, columns: Integers, numbers: NDArray[Any]) -> Entries:
    if numbers.dtype.kind not in "biuf":
        raise InputError(f"Probabilities must be real numbers, not {numbers.dtype}.")
    precision = np.finfo(numbers.dtype).eps if numbers.dtype.kind == "f" else 0
    tolerance = max(SUM_TOLERANCE, 8 * float(precision))
    return Entries(bounds, columns, numbers.astype(np.float64, copy=False), tolerance)


def _from_mapping(given: Mapping[Any, Any]) -> Entries:
    if all(isinstance(row, Mapping) for row in given.values()):
        pairs = [(state, head, p) for state, row in given.items() for head, p in row.items()]
        return _from_pairs(pairs, list(given))
    if not all(isinstance(key, tuple) and len(key) == 2 for key in given):
        raise InputError("A mapping must have the form {state: {next: p}} or {(state, next): p}.")
    return _from_pairs([(state, head, p) for (state, head), p in given.items()], [])


def _edges(graph: Any) -> list[tuple[Any, Any, Any]]:
    if not graph.is_directed() or graph.is_multigraph():
        raise InputError(f"The graph must be a networkx.DiGraph, not a {type(graph).__name__}.")
    edges = [(s, t, at.get("probability", at.get("weight"))) for s, t, at in graph.edges(data=True)]
    for state, head, probability in edges:
        if probability is None:
            raise InputError(f"The edge {state!r} → {head!r} has no 'probability' or 'weight'.")
    return edges


def _from_pairs(pairs: list[tuple[Any, Any, Any]], first: list[Any]) -> Entries:
    names = list(dict.fromkeys([*first, *(state for pair in pairs for state in pair[:2])]))
    _require_square((len(names), len(names)))
    numbered = set(names) == set(range(len(names)))
    places = {name: int(name) if numbered else index for index, name in enumerate(names)}
    rows, columns = ([places[pair[side]] for pair in pairs] for side in (0, 1))
    numbers = [pair[2] for pair in pairs]
    return Entries.listed(len(names), rows, columns, numbers, names=None if numbered else names)


def _require_square(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(f"A transition matrix must be square and not empty, unlike {shape}.")


def tolerance_for(numbers: Iterable[Any]) -> float:
    """Return how far a row of such numbers may miss 1: not at all if they are all fractions."""
    return SUM_TOLERANCE * any(map(_is_rounded, numbers))


def _is_rounded(number: Any) -> bool:
    if isinstance(number, str):
        return "." in number or "e" in number.lower()
    return not isinstance(number, int | Fraction | fmpq | np.integer)


def _take(values: Integers | None, key: Any) -> Integers | None:
    return None if values is None else values[key]
