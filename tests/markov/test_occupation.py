import math
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

import markov
from driftlab_base import InputError
from tests.markov.dense_oracle import assert_encloses, dot, long_run_shares, random_matrix
from tests.markov.step_oracle import assert_holds, dense, laws, power, stopped

seeds, sizes = st.integers(0, 10**6), st.integers(2, 6)


def case(seed, size, orders):
    matrix, draw = random_matrix(seed, size, orders), random.Random(seed)
    inside = [int(draw.random() < 0.6) for _ in range(size)]
    return (
        matrix,
        markov.Chain(matrix),
        np.array(inside, dtype=bool),
        inside,
        [0, 1] + [0] * (size - 2),
    )


@given(seeds, sizes)
def test_long_run_shares(seed, size):
    matrix, chain, where, inside, start = case(seed, size, 100)
    shares = long_run_shares(matrix, start)
    assert markov.stationary(chain, 1, exact=True).exact.tolist() == shares
    assert markov.occupation(chain, where, start=1, exact=True).exact == dot(shares, inside)
    assert_encloses(markov.occupation(chain, where, start=1).ball, dot(shares, inside))


@given(seeds, sizes, st.integers(0, 10), st.booleans())
def test_visits_within_a_horizon(seed, size, horizon, stops):
    matrix, chain, where, inside, start = case(seed, size, 60)
    moves, target = (stopped(matrix, [0]), [0]) if stops else (matrix, None)
    truth = sum(dot(law, inside) for law in laws(moves, start, horizon))
    assert markov.occupation(chain, where, horizon, 1, target, exact=True).exact == truth
    assert_encloses(markov.occupation(chain, where, horizon, 1, target).ball, truth, 1e-9)


@given(
    seeds,
    sizes,
    st.sampled_from([10**5, 10**12, 10**40]),
    st.sampled_from([1, "worst"]),
    st.sampled_from([2, 20]),
)
def test_long_horizons_with_signed_rewards(seed, size, horizon, start, orders):
    matrix, chain, *_ = case(seed, size, orders)
    rewards = [random.Random(seed + s).randint(-3, 9) for s in range(size)]
    truths = power(matrix, rewards, horizon, summed=True)
    found = markov.regret(chain, horizon, start=start, reward=rewards)
    truth = truths[1] if start == 1 else max(truths, key=arb.mid)
    assert_holds(found.ball, truth, 1e-8, scale=9 * horizon)


@given(seeds, sizes)
def test_visits_before_the_target_are_infinite_only_in_a_trap(seed, size):
    matrix, chain, where, inside, _ = case(seed, size, 3)
    found, table = (
        markov.occupation(chain, where, start=1, target=[0]),
        markov.visits(chain, 1, [0]),
    )
    truth = power(stopped(matrix, [0]), [0, *inside[1:]], 10**100, summed=True)[1]
    if truth > 1e50:
        assert found.value == table.values[where].sum() == math.inf
    else:
        assert found.value == pytest.approx(float(truth), rel=1e-10)
        assert table.values[where].sum() == pytest.approx(float(truth), rel=1e-10)


@given(seeds, sizes, st.sampled_from([0, 3, 10**11]), st.integers(0, 5))
def test_staying_throughout_a_window(seed, size, first, length):
    matrix, chain, where, *_ = case(seed, size, 4)
    outside = np.flatnonzero(~where).tolist()
    staying = [
        sum(laws(stopped(matrix, outside), row * where, length + 1)[-1])
        for row in np.eye(size, dtype=int).astype(object)
    ]
    truths = power(matrix, staying, first)
    for start, truth in ((1, truths[1]), ("worst", min(truths, key=arb.mid))):
        found = markov.staying_probability(chain, where, first, first + length, start)
        assert_holds(found.ball, truth, 1e-8, scale=None if truth > 1e-300 else 1e-300)
    if first < 10:
        found = markov.staying_probability(chain, where, first, first + length, 1, exact=True)
        assert found.exact == dot(laws(matrix, [0, 1] + [0] * (size - 2), first + 1)[-1], staying)


def test_a_late_window_of_one_step_is_the_long_run_share():
    model = markov.RLSPD(markov.BilinearStar(40, 0.3, 0.55))
    found = markov.staying_probability(model, "M >= 5", 10**12, 10**12)
    assert found.method == "forward stepping"
    assert_holds(found.ball, markov.occupation(model, "M >= 5").ball)


def test_a_large_periodic_chain_over_a_long_horizon():
    n = 600  # Ehrenfest's urn, whose shares are binomial
    model = markov.Metropolis(markov.OneMax(n), base=1)
    share = Fraction(sum(math.comb(n, i) for i in range(320, n + 1)), 2**n)
    assert_encloses(markov.occupation(model, "i >= 320").ball, share)
    assert_encloses(markov.occupation(model, "i >= 320", 10**15).ball, share * 10**15, 1e-9)


def test_a_rare_set_keeps_its_relative_accuracy():
    model = markov.RLSPD(markov.BilinearStar(8))
    corner = [int(s == 0) for s in range(81)]
    assert_holds(
        markov.occupation(model, [(0, 0)], 500, "opt").ball,
        power(dense(model), corner, 500, True)[40],
    )
    n = 200
    found = markov.occupation(markov.Metropolis(markov.OneMax(n), 1), "i == 0", 1000)
    assert_encloses(found.ball, Fraction(1000, 2**n))


def test_the_tuned_and_the_general_path_agree():
    model = markov.RLSPD(markov.BilinearStar(40, 0.3, 0.55))
    tuned, general = (markov.occupation(model, "M = 0 or i > 25", general=g) for g in (False, True))
    assert tuned.method != general.method
    assert tuned.ball.overlaps(general.ball)
    shares = markov.stationary(model).values
    assert shares[22, 12] + shares[26:].sum() == pytest.approx(tuned.value, rel=1e-10)


def test_shares_that_depend_on_the_start_need_one():
    chain = markov.Chain([[1, 0], [0, 1]])
    assert markov.stationary(chain, {0: 0.25, 1: 0.75}).values.tolist() == [0.25, 0.75]
    with pytest.raises(InputError, match="2 closed classes"):
        markov.stationary(chain)
    with pytest.raises(InputError, match="at least 5"):
        markov.staying_probability(chain, [0], 5, 4, 0)
