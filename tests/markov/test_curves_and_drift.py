import math
import random
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

import markov
from driftlab_base import InputError
from tests.markov.dense_oracle import assert_encloses, dot, random_matrix
from tests.markov.step_oracle import assert_holds, dense, laws, power

seeds, sizes = st.integers(0, 10**6), st.integers(2, 6)


@given(seeds, sizes)
def test_means_and_quantiles_at_each_step(seed, size):
    matrix, draw = random_matrix(seed, size, orders=30), random.Random(seed)
    values = [Fraction(draw.randint(-4, 4), 3) for _ in range(size)]
    found = markov.curves(markov.Chain(matrix), values, 8, [0.1, 0.5], "uniform", exact=True)
    for time, law in enumerate(laws(matrix, [Fraction(1, size)] * size, 8)):
        assert found.exact[time] == dot(law, values)
        assert_encloses(found.at(time).ball, dot(law, values), 1e-12, scale=1)
        ascending, shares = zip(*sorted(zip(values, law, strict=True)), strict=True)
        for level in (Fraction(1, 10), Fraction(1, 2)):
            truth = next(
                v for v, p in zip(ascending, accumulate(shares), strict=True) if p >= level
            )
            value, bound = found.quantiles[float(level)], found.quantile_error_bounds[float(level)]
            assert abs(Fraction(value[time]) - truth) <= bound[time]


def test_onemax_has_a_binomial_number_of_zeros():
    from scipy.stats import binom

    n = 201
    found = markov.curves(markov.RLS(markov.OneMax(n)), "M", 3000)
    assert (
        np.abs(found.mean - n / 2 * (1 - 1 / n) ** found.times) <= found.error_bounds + 1e-13
    ).all()
    assert found.error_bounds.max() < 1e-9
    assert [found.quantiles[q][0] for q in (0.25, 0.5, 0.75)] == [
        binom.ppf(0.25, n, 0.5),
        100,
        binom.ppf(0.75, n, 0.5),
    ]


def test_curves_of_a_large_chain_end_at_its_stationary_distribution():
    model = markov.RLSPD(markov.BilinearStar(100, 0.56, 0.56))
    found = markov.curves(model, "regret", [0, 10**5, 10**15], [0.9])
    per_step = markov.regret(model).ball
    assert_holds(found.at(10**5).ball, per_step)
    assert_holds(found.at(10**15).ball, per_step, 1e-8)
    assert found.quantiles[0.9][1] == found.quantiles[0.9][2]


def test_curves_of_a_stiff_chain():
    model = markov.EA(markov.Jump(16, 10))
    found = markov.curves(model, "i", range(0, 4 * 10**12, 10**12), [0.5], start=0)
    for time in found.times.tolist():
        assert_holds(found.at(time).ball, power(dense(model), range(17), time)[0], scale=16)
    assert found.quantiles[0.5].tolist() == [0, 6, 16, 16]


def test_the_worst_start_of_curves_is_the_slowest():
    assert markov.curves(markov.RLS(markov.OneMax(5)), "i", 1, start="worst").mean[0] == 0


def test_drift_of_the_distance_follows_lemma_2_5():
    n, a, b = 12, 7, 4
    model = markov.RLSPD(markov.BilinearStar(n, Fraction(a, n), Fraction(b, n)))
    exact, rounded = (
        markov.drift_field(model, "M", exact=True).exact,
        markov.drift_field(model, "M"),
    )
    for (i, j), drift in np.ndenumerate(exact):
        quadrants = [i < b and j >= a, i >= b and j > a, i > b and j <= a, i <= b and j < a, True]
        truth = Fraction([j - i, i + j - n, i - j, n - i - j, -2 * n][quadrants.index(True)], 2 * n)
        assert drift == truth == markov.drift_at(model, "M", (i, j), exact=True).exact
        assert rounded.low[i, j] <= truth <= rounded.high[i, j] <= rounded.low[i, j] + 1e-14
    least, state = rounded.least(~model.problem.mask())
    assert_encloses(least.ball, exact[state])
    assert exact[state] == sorted(exact.flat)[1]
    assert [move[0, n] for move in rounded.motion] == pytest.approx([0.5, 0])


def test_drift_of_a_potential_that_magnifies_rare_mutations():
    model, potential = markov.EA(markov.OneMax(40)), "1000^i"
    truth = markov.drift_at(model, potential, 0, exact=True).exact
    assert truth == 1 - (1 + Fraction(999, 40)) ** 40
    assert_encloses(markov.drift_field(model, potential)[0].ball, truth)


def test_irrational_drift():
    model = markov.RLS(markov.OneMax(10))
    for found in (
        markov.drift_at(model, "log(1 + M)", 7),
        markov.drift_field(model, "log(1 + M)")[7],
    ):
        assert found.value == pytest.approx(0.3 * math.log(4 / 3), rel=1e-12)
    with pytest.raises(InputError, match="no exact fraction"):
        markov.drift_at(model, "log(1 + M)", 7, exact=True)
    with pytest.raises(InputError, match="i = 10"):
        markov.drift_field(model, "log(M)")


def test_growth_keeps_series_apart():
    def result(n, value):
        return markov.Result(
            quantity="x", ball=arb(value), method="", source=markov.RLS(markov.OneMax(n))
        )

    found = markov.growth(
        [result(4, 16), result(4, 2), result(2, 4), result(2, 1), result(8, "inf")], "n"
    )
    assert [x.exponent and x.exponent.value for x in found] == pytest.approx(
        [2, 1, None, None, None]
    )
    assert [x.ratio.value for x in found] == [4, 0.5, 2, 0.5, math.inf]
    with pytest.raises(InputError, match="zero at n = 1"):
        markov.growth([result(1, 1)], "log(n)")
