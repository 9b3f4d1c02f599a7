import math
import pickle
from fractions import Fraction
from itertools import count

import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st

import markov
from driftlab_base import InputError
from tests.markov.dense_oracle import assert_encloses, hit_probabilities, random_matrix
from tests.markov.step_oracle import BITS, assert_holds, dense, laws, power, stopped

seeds, sizes = st.integers(0, 10**6), st.integers(2, 6)
STAR = markov.RLSPD(markov.BilinearStar(6, "1/3", "1/2"))


def survivals(matrix, start, steps):
    """P(T > t) for the target {0}."""
    return [sum(law) for law in laws(stopped(matrix, [0]), [0, *start[1:]], steps)]


@given(seeds, sizes, st.integers(0, 12))
def test_both_tails_keep_their_relative_accuracy(seed, size, time):
    matrix = random_matrix(seed, size, orders=60)
    chain, start = (
        markov.Chain(matrix),
        [Fraction(k + 1, size * (size + 1) // 2) for k in range(size)],
    )
    each = [
        survivals(matrix, np.eye(size, dtype=int)[s].tolist(), time + 1)[-1] for s in range(size)
    ]
    for given_start, truth in (
        (dict(enumerate(start)), survivals(matrix, start, time + 1)[-1]),
        (1, each[1]),
        ("worst", max(each)),
    ):
        assert markov.survival(chain, time, given_start, [0], exact=True).exact == truth
        assert markov.cdf(chain, time, given_start, [0], exact=True).exact == 1 - truth
        assert_encloses(markov.survival(chain, time, given_start, [0]).ball, truth, 1e-9)
        assert_encloses(markov.cdf(chain, time, given_start, [0]).ball, 1 - truth, 1e-9)


@given(seeds, sizes, st.sampled_from([10**9, 10**25]))
def test_times_beyond_any_stepping(seed, size, time):
    matrix = random_matrix(seed, size, orders=30)
    chain = markov.Chain(matrix)
    absorbing = [[1] + [0] * (size - 1), *matrix[1:]]
    assert_holds(
        markov.cdf(chain, time, 1, [0]).ball, power(absorbing, absorbing[0], time)[1], 1e-8
    )
    truth = power(stopped(matrix, [0]), [0] + [1] * (size - 1), time)[1]
    found = markov.survival(chain, time, 1, [0]).ball
    assert found.overlaps(truth)
    assert truth < arb(10) ** -1000 or found.rel_accuracy_bits() > 20


@given(seeds, sizes, st.sampled_from(["1/1000", "1/4", "1/2", "9/10", 1]))
def test_quantiles_are_the_least_times(seed, size, level):
    matrix, level = random_matrix(seed, size, orders=1, density=0.5), Fraction(level)
    found = markov.quantile(markov.Chain(matrix), level, 1, [0])
    if found.is_infinite:
        chance = hit_probabilities(matrix, [0])[1]
        assert chance <= level
        assert 1 - survivals(matrix, [0, 1] + [0] * (size - 2), size + 1)[-1] < level
        return
    assert found.error_bound == 0
    alive = [0] + [1] * (size - 1)
    before, at = (power(stopped(matrix, [0]), alive, int(found.value) + k)[1] for k in (-1, 0))
    with ctx.workprec(BITS):
        assert (1 - before) * level.denominator < level.numerator
        assert not (1 - at) * level.denominator < level.numerator


def test_a_tie_at_a_quantile_is_settled_exactly():
    chain = markov.Chain([["2/3", "1/3"], [0, 1]])
    assert markov.quantile(chain, "5/9", 0, [1]).ball == 2
    assert (
        markov.quantile(chain, Fraction(5, 9) + Fraction(1, 10**30), 0, [1], exact=True).exact == 3
    )


def test_a_quantile_at_the_probability_of_ever_hitting():
    at_once = markov.Chain([[0, "1/2", "1/2"], [0, 1, 0], [0, 0, 1]])
    slowly = markov.Chain([["1/2", "1/4", "1/4"], [0, 1, 0], [0, 0, 1]])
    assert markov.quantile(at_once, 0.5, 0, [1]).value == 1
    assert markov.quantile(slowly, 0.5, 0, [1]).value == math.inf
    assert markov.quantile(at_once, 0.51, 0, [1]).value == math.inf


def coupon_cdf(n, time):
    """RLS on OneMax, by inclusion and exclusion over the bits that are wrong and undrawn."""
    return sum(
        math.comb(n, k) * Fraction(-1, 2) ** k * Fraction(n - k, n) ** time for k in range(n + 1)
    )


def test_coupon_collector():
    model = markov.RLS(markov.OneMax(100))
    found = markov.distribution(model, 2000)
    assert coupon_cdf(100, 427) < 0.5 < coupon_cdf(100, 428)
    assert markov.quantile(model, 0.5).value == 428
    for time in (0, 100, 428, 2000):
        assert abs(found.cdf[time] - coupon_cdf(100, time)) <= found.error_bound < 1e-11
        assert_encloses(found.at(time, survival=True).ball, 1 - coupon_cdf(100, time))
        assert_encloses(markov.cdf(model, time).ball, coupon_cdf(100, time))


def test_tails_beyond_the_range_of_doubles():
    n = 1500
    model = markov.RLS(markov.OneMax(n))
    assert markov.cdf(model, n - 1, start=0).ball == 0
    assert_encloses(markov.cdf(model, n, start=0).ball, Fraction(math.factorial(n), n**n))
    with ctx.workprec(200):
        truth = (1 - arb(1) / 20) ** 10**5
    assert_holds(markov.survival(markov.RLS(markov.OneMax(20)), 10**5, start=19).ball, truth)


def test_the_mean_is_the_sum_of_the_survival_function():
    model = markov.RLSPD(markov.BilinearStar(60, 0.3, 0.6))
    question = {"start": "opt", "target": "M >= 12"}
    assert markov.distribution(model, 20_000, **question).survival.sum() == pytest.approx(
        markov.hitting_time(model, **question).value, rel=1e-10
    )


def test_a_rare_escape_is_exponential():
    model = markov.EA(markov.Jump(60, 16))
    mean = markov.hitting_time(model, start=44).value
    assert mean > 1e27
    median = markov.quantile(model, 0.5, start=44)
    assert abs(median.value - mean * math.log(2)) <= median.error_bound + 1e-10 * mean < 1e-8 * mean
    assert markov.cdf(model, 10**15, start=44).value == pytest.approx(1e15 / mean, rel=1e-9)


def test_a_large_chain_with_traps_at_a_late_time():
    n = 2000  # RLS jumps only from the last two states
    found = markov.cdf(markov.RLS(markov.Jump(n, 3)), 10**15, start={n - 1: 0.5, 0: 0.5})
    assert_encloses(found.ball, Fraction(1, 2 * n))


def test_mutations_that_were_left_out_come_back_for_a_far_tail():
    n = 40
    found = markov.cdf(markov.EA(markov.OneMax(n)), 1, start=0)
    assert_encloses(found.ball, Fraction(1, n**n))


def test_listed_times_and_every_step_agree_from_the_worst_start():
    alive = [int(s != 3 * 7 + 2) for s in range(49)]
    every, listed = (markov.distribution(STAR, times, "worst") for times in (30, [30, 7]))
    assert listed.times.tolist() == [30, 7]
    for time in (7, 30):
        truth = max(power(stopped(dense(STAR), [3 * 7 + 2]), alive, time), key=arb.mid)
        assert_holds(every.at(time, survival=True).ball, truth)
        assert_holds(1 - listed.at(time).ball, truth)


def test_results_pickle_and_progress_can_stop_the_work():
    found = markov.cdf(STAR, 10, target=lambda i, j: i == 0)
    assert pickle.loads(pickle.dumps(found)).value == found.value
    calls = count()

    def stop(done, total):
        if next(calls) > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        markov.survival(markov.RLSPD(markov.BilinearStar(100)), 10**5, progress=stop)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: markov.cdf(STAR, -1), "at least 0"),
        (lambda: markov.cdf(STAR, 2.5), "whole number"),
        (lambda: markov.cdf(STAR, 10**9, exact=True), "too long"),
        (lambda: markov.quantile(STAR, 95), "for 95% write 0.95"),
        (lambda: markov.quantile(STAR, 0), "above 0"),
        (lambda: markov.distribution(STAR, 10**9), "list the times"),
        (lambda: markov.distribution(STAR, []), "empty"),
        (lambda: markov.distribution(STAR, 5).at(6), "not computed"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(InputError, match=message):
        ask()
