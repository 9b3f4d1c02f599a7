"""Each theorem's bound holds on the exact chain, and a false hypothesis yields no bound."""

from fractions import Fraction

import pytest

import markov
import proofs_check as pc
from driftlab_base import InputError
from tests.proofs_check.conftest import TEMPLATE, W

CENTRE = markov.RLSPD(markov.BilinearStar(16))
NEAR, FAR = "81 - (9 - M)^2", "81 - (9 - M)"


def test_the_potential_w_is_found_and_bounds_the_time_for_all_parameters(star):
    found = pc.find_potential(star, TEMPLATE, "abcd", at_least="V/(2*n)")
    coefficients = {name: repr(value) for name, value in found.coefficients.items()}
    assert coefficients == {"a": "alpha", "b": "1 - alpha", "c": "1 - beta", "d": "beta"}
    assert found.is_tight
    least = "min(alpha, 1 - alpha, beta, 1 - beta)"
    result = pc.multiplicative_drift(star, found.potential, "1/(2*n)", least)
    assert all(pc.verify(x.certificate).verdict == "proved" for x in result.hypotheses.values())
    both = result.compare((0, 0), n=20, alpha=0.3, beta=0.6)
    assert both.bound.value == pytest.approx(40 * (1 + 3.6888794541139363))  # W = 12, ln(12/0.3)
    exact = markov.hitting_time(markov.RLSPD(markov.BilinearStar(20, 0.3, 0.6)), start=(0, 0))
    assert both.exact.value == pytest.approx(exact.value)


def test_finding_a_potential_with_slack_or_none(onemax):
    found = pc.find_potential(onemax, "a*M", ["a"], at_least="3/(2*n)")
    assert (repr(found.potential), found.is_tight) == ("2*(n - i)", False)
    assert pc.find_potential(onemax, "a*M", ["a"], at_least="2*V/n").verdict == "unknown"
    with pytest.raises(InputError, match="linear"):
        pc.find_potential(onemax, "a^2*M", ["a"], at_least="1/n")


@pytest.mark.parametrize(
    ("theorem", "arguments", "broken"),
    [
        (pc.additive_drift, {"potential": "M"}, {"delta": "1/16"}),
        (pc.additive_drift, {"potential": "M", "delta": "1/32"}, {"potential": "M - 1"}),
        (pc.additive_drift_lower, {"potential": "M"}, {"potential": "M + 1"}),
        (pc.multiplicative_drift, {"potential": W}, {"least": 1}),
        (pc.variance_drift, {"potential": "3 - M", "b": 3, "target": "M >= 3"}, {"a": 1}),
        (
            pc.joined_drift,
            {"potential": "M", "near": NEAR, "far": FAR, "a": 8, "delta": "1/4"},
            {"a": 5},
        ),
        (pc.tail_bound, {"potential": "M", "epsilon": "1/2", "c": 1.01, "steps": 12}, {"c": 1}),
        (
            pc.hajek_bound,
            {"potential": "M", "a": 4, "b": 12, "growth": 1.5, "rho": 0.995},
            {"rho": 0.9},
        ),
    ],
)
def test_bounds_hold_and_need_their_hypotheses(theorem, arguments, broken):
    result = theorem(CENTRE, **arguments)
    assert result.verdict == "proved"
    for start in ((0, 0), (8, 9), "uniform"):
        both = result.compare(start)
        gap = both.bound.value - both.exact.value
        assert gap >= 0 if result.relation == "<=" else gap <= 0
    failed = theorem(CENTRE, **arguments | broken)
    assert (failed.verdict, failed.bound) == ("refuted", None)
    with pytest.raises(InputError, match="no bound"):
        failed.compare()


def test_the_exact_time_is_a_potential_with_both_bounds_tight():
    model, times = markov.RLS(markov.OneMax(3)), lambda i: [Fraction(11, 2), 4.5, 3, 0][i]
    for theorem in (pc.additive_drift, pc.additive_drift_lower):
        both = theorem(model, times).compare(0)
        assert both.bound.value == pytest.approx(both.exact.value) == 5.5


def test_constants_and_hypotheses_may_not_depend_on_the_state(onemax):
    with pytest.raises(InputError, match="must not depend on the state"):
        pc.additive_drift(onemax, "M", delta="M/n")
    with pytest.raises(InputError, match="in every state"):
        pc.additive_drift(onemax, "M", delta="1/2", given="2*M >= n")
    with pytest.raises(InputError, match="needs delta"):
        pc.additive_drift(onemax, "M")


def test_a_comparison_respects_the_hypotheses(onemax):
    result = pc.additive_drift(onemax, "M", delta="1/10", given="n <= 10")
    assert result.compare(0, n=10).bound.value == 100
    with pytest.raises(InputError, match="needs n <= 10"):
        result.compare(0, n=11)
