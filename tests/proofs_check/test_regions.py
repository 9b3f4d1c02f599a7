"""Derived formulas against the exact chain."""

from fractions import Fraction
from itertools import product

import pytest

import markov
from markov import symbol
from markov.expressions.scalars import evaluate
from proofs_check import drift_regions, latex, transition_regions

n = symbol("n")


def test_lemma_2_5_is_an_output(star):
    rows = drift_regions(star, "M", directions=True).rows()
    assert {row["region"]: (row["p+"], row["p-"]) for row in rows} == {
        "i < beta*n and j >= alpha*n": ("(n - j)/(2*n)", "(n - i)/(2*n)"),
        "i >= beta*n and j > alpha*n": ("(n - i)/(2*n)", "j/(2*n)"),
        "i > beta*n and j <= alpha*n": ("j/(2*n)", "i/(2*n)"),
        "i <= beta*n and j < alpha*n": ("i/(2*n)", "(n - j)/(2*n)"),
        "i == beta*n and j == alpha*n": ("1", "0"),
    }


@pytest.mark.parametrize(
    ("build", "values"),
    [
        (
            lambda n, alpha: markov.RLSPD(markov.Bilinear(n, alpha)),
            {"n": 6, "alpha": Fraction(1, 3)},
        ),
        (lambda n, k: markov.RLS(markov.Jump(n, k)), {"n": 7, "k": 3}),
        (lambda n, k: markov.RLS(markov.Plateau(n, k)), {"n": 7, "k": 1}),
        (
            lambda n, k, base: markov.Metropolis(markov.Cliff(n, k), base),
            {"n": 7, "k": 3, "base": 4},
        ),
        (lambda n: markov.RLSPD(markov.Game(n, "(i - floor(n/3))*(2*j - n)", "i = 0")), {"n": 5}),
    ],
)
def test_each_state_is_in_one_region_with_the_chains_own_values(build, values):
    model, fixed = build(**{name: symbol(name) for name in values}), build(**values)
    moves, drifts = transition_regions(model), drift_regions(model, "i^2 - abs(i - 2)")
    counts = fixed.problem.variables
    for state in product(range(fixed.n + 1), repeat=len(counts)):
        point, row = (
            values | dict(zip(counts, state, strict=True)),
            markov.transitions(fixed, state),
        )
        (region,) = (x for x in moves.regions if evaluate(x.where, point))
        for name, formula in region.values.items():
            child = tuple(
                x + int(name[1:]) * (c == name[0]) for c, x in zip(counts, state, strict=True)
            )
            assert evaluate(formula, point) == row.get(child, 0)
        (region,) = (x for x in drifts.regions if evaluate(x.where, point))
        expected = markov.drift_at(fixed, "i^2 - abs(i - 2)", state, exact=True).exact
        assert evaluate(region.values["drift"], point) == expected


def test_latex(star):
    assert (
        r"i < \beta n \land j \ge \alpha n & \frac{j - i}{2 n} \\"
        in drift_regions(star, "M").latex()
    )
    assert latex(symbol("a_b") - (n - 1) * 2) == r"\mathit{a\_b} - \left(n - 1\right) \cdot 2"
