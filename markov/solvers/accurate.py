"""The solves that always work: elimination in fractions, or in floats with many digits."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arf, ctx, fmpq

from driftlab_base import Progress
from markov.chains.chain import Chain
from markov.chains.vectors import UNIT, UPWARDS, Balls, Floats, Integers, Mask, Rationals, objects
from markov.solvers.elimination import Elimination, Row

PRECISION = 128


class _Part:
    """The moves out of the inner states, which are numbered anew. An exit has the head −1."""

    def __init__(self, chain: Chain, inner: Mask) -> None:
        self.chain, self.states = chain, np.flatnonzero(inner)
        self.places, self.bounds = chain.moves.out_of(self.states)
        self.heads = np.where(inner, np.cumsum(inner) - 1, -1)[chain.moves.heads[self.places]]

    def rows(self, rates: Sequence[Any], zero: Any) -> tuple[list[Row], list[Any]]:
        heads, rows, exits = self.heads.tolist(), [], []
        for first, last in pairwise(self.bounds.tolist()):
            pairs = list(zip(heads[first:last], rates[first:last], strict=True))
            rows.append({head: rate for head, rate in pairs if head >= 0})
            exits.append(sum((rate for head, rate in pairs if head < 0), zero))
        return rows, exits


class ExactSolver(_Part):
    """Solves in fractions."""

    def __init__(self, chain: Chain, inner: Mask, progress: Progress) -> None:
        super().__init__(chain, inner)
        rates = chain.probabilities(True, self.places)
        assert isinstance(rates, Rationals)
        rows, exits = self.rows(rates.values.tolist(), fmpq(0))
        self.factors = Elimination(rows, exits, exact=True, progress=progress)

    def solve(self, right: Rationals, transposed: bool) -> Rationals:
        """Return x with L x = right, or with x L = right."""
        x = self.factors.solve(right.values[self.states].tolist(), transposed)
        return Rationals(objects(x)).placed(self.states, self.chain.size)


class StiffSolver(_Part):
    """Solves for a right-hand side with no negative entry, accurately in every entry."""

    def __init__(self, chain: Chain, inner: Mask, progress: Progress) -> None:
        super().__init__(chain, inner)
        moves = chain.moves
        exponents = None if moves.exponents is None else moves.exponents[self.places]
        with ctx.workprec(PRECISION):
            rows, exits = self.rows(_big_floats(moves.mantissas[self.places], exponents), arf(0))
            self.factors = Elimination(rows, exits, exact=False, progress=progress)

    def solve(self, right: Balls, transposed: bool) -> Balls:
        """Return x with L x = right, or with x L = right, for the midpoints of `right`."""
        right = right[self.states]
        with ctx.workprec(PRECISION):
            x = self.factors.solve(_big_floats(right.mid, right.exponent), transposed)
        parts = [(int(whole), int(power)) for whole, power in map(arf.man_exp, x)]
        mantissas = np.array([float(whole) for whole, _ in parts])
        exponents = np.array([power for _, power in parts], dtype=np.int64)
        error = sensitivity(self.chain, self.states)
        return Balls.near(mantissas, error, exponents).placed(self.states, self.chain.size)


def sensitivity(chain: Chain, states: Any) -> float:
    """Return a bound on the relative error of an elimination over these states.

    By the matrix-tree theorem, each entry of the inverse is a ratio of two sums of products, with
    at most one rate from each row and no negative term. So the rows' errors add up, twice. Working
    with over 100 bits adds less than the last rounding does.
    """
    return math.expm1(2.001 * chain.moves.errors[states].sum()) * UPWARDS + 3 * UNIT


def _big_floats(mantissas: Floats, exponents: Integers | None) -> list[arf]:
    if exponents is None:
        return list(map(arf, mantissas.tolist()))
    fractions, shifts = np.frexp(mantissas)
    wholes = np.ldexp(fractions, 53).astype(np.int64).tolist()
    return list(map(arf, zip(wholes, (exponents + shifts - 53).tolist(), strict=True)))
