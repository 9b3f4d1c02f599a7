"""Textbook answers over time, from dense matrices. Shares no code with the time stepping."""

from fractions import Fraction

from flint import arb, arb_mat, ctx, fmpq

import markov
from tests.markov.dense_oracle import dot

BITS = 3000


def dense(source):
    matrix = markov.transition_matrix(source, exact=True)
    size = matrix.shape[0]
    return [[matrix.get((s, t), Fraction(0)) for t in range(size)] for s in range(size)]


def stopped(matrix, target):
    """Leave out all moves into and out of the target."""
    return [
        [p * (s not in target and t not in target) for t, p in enumerate(row)]
        for s, row in enumerate(matrix)
    ]


def laws(matrix, start, count):
    """The first `count` distributions, in fractions."""
    columns, found = list(zip(*matrix, strict=True)), [list(map(Fraction, start))]
    while len(found) < count:
        found.append([dot(found[-1], column) for column in columns])
    return found[:count]


def power(matrix, vector, steps, summed=False):
    """P^steps·v, or the sum of the earlier powers, in balls far narrower than any result."""
    rows = [[*row, x * summed] for row, x in zip(matrix, vector, strict=True)]
    rows.append([0] * len(matrix) + [1])
    column = [0] * len(matrix) + [1] if summed else [*vector, 0]
    with ctx.workprec(BITS):
        product = arb_mat([[ball(x) for x in row] for row in rows])
        result = arb_mat([[ball(x)] for x in column])
        while steps:
            result = product * result if steps % 2 else result
            product, steps = product * product, steps // 2
        return result.entries()[:-1]


def ball(number):
    return arb(fmpq(*Fraction(number).as_integer_ratio()))


def assert_holds(found, truth, tolerance=1e-9, scale=None):
    """The bound holds, and is small beside the truth or `scale`."""
    with ctx.workprec(BITS):
        assert found.overlaps(truth), f"{found} against {truth.str(20)}"
        assert found.rad() <= tolerance * abs(truth if scale is None else arb(scale)).upper(), found
