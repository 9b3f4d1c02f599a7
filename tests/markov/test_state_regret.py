from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import markov
from driftlab_base import InputError


def by_definition(problem):
    counts = range(problem.n + 1)
    others = list(product(counts, repeat=len(problem.variables) - 1))
    worst = [min(problem.payoff_at(i, *j) for j in others) for i in counts]
    return [max(worst) - value for value in worst]


@pytest.mark.parametrize(
    "problem",
    [
        markov.BilinearStar(10, "2/5", "7/10"),
        markov.BilinearStar(2),
        markov.Bilinear(9, "1/9", "8/9"),
        markov.Jump(12, 3),
        markov.Cliff(9, 3),
        markov.OneMax(1),
        markov.Game(8, "(i*j) % 5", target=(0, 0)),
        markov.Game(8, "i*j - (j - i)^2", target=(0, 0)),
    ],
    ids=repr,
)
def test_regret_follows_its_definition(problem):
    regret = markov.StateRegret(problem)
    expected = by_definition(problem)
    assert list(regret.fractions()) == expected
    assert all(low <= r <= high for low, high, r in zip(*regret.bounds(), expected, strict=True))


@given(st.integers(1, 9), st.lists(st.integers(-4, 4), min_size=5, max_size=5))
def test_bisection_agrees_with_the_table_whatever_the_curvature(n, weights):
    a, b, c, d, e = weights
    payoff = f"{a}*i*j + {b}*(j - {c} - i/2)^2 + {d}*abs(i - {e}) + j"
    game = markov.Game(n, payoff, target=(0, 0))
    assert list(markov.StateRegret(game).fractions()) == by_definition(game)


def test_bilinear_star_needs_no_grid():
    n, alpha_n, beta_n = 10**8, 3 * 10**7, 7 * 10**7
    regret = markov.StateRegret(markov.BilinearStar(n, 0.3, 0.7))
    assert regret.at(beta_n) == 0
    assert regret.at(beta_n + 5) == 5 * alpha_n - Fraction(alpha_n**2 - 25, n**3)
    with pytest.raises(InputError, match="Counts run from 0"):
        regret.at(-1)
