import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robust_mmo
from robust_mmo.measures import TOLERANCES
from robust_mmo.studies.statistics import winner


def test_measures_of_a_worked_example():
    problem = robust_mmo.problem("TP6")
    # Two optima, a copy of one, a point 0.012 from it and 0.03 lower, and f's own optimum.
    x = [[0.05], [0.25], [0.25], [0.262], [0.5]]
    true = problem.f_eff(x)
    score = robust_mmo.score(problem, x, true + np.array([0, 0, 0, -0.5, 1]))
    assert score.best_f_eff == pytest.approx(0.6042840623351413)
    assert score.first_f_eff == pytest.approx(5 / 16)
    assert score.abs_error == pytest.approx(0.3)
    assert (score.peak_ratio[1e-1], score.peak_ratio[1e-3]) == (3 / 5, 2 / 5)
    assert score.f1[1e-1] == score.f1[1e-3] == pytest.approx(2 / 5)


def test_an_empty_answer_scores_nothing():
    score = robust_mmo.score(robust_mmo.problem("TP8"), np.empty((0, 2)), [])
    assert np.isnan(score.best_f_eff)
    assert set(score.f1.values()) == set(score.peak_ratio.values()) == {0}


@given(st.sampled_from(["TP4", "TP6", "TP9", "TP12"]), st.integers(0, 1000), st.integers(1, 40))
def test_counts_follow_their_definitions(name, seed, count):
    problem, rng = robust_mmo.problem(name), np.random.default_rng(seed)
    optima = problem.robust_optima
    noise = rng.normal(size=(count, problem.d)) * 10 ** rng.uniform(-4, -1, (count, 1))
    x = (rng.choice(optima, count) + noise).clip(*problem.bounds.T)
    true, score = problem.f_eff(x), robust_mmo.score(problem, x, np.zeros(count))
    seeds = []
    for index in np.argsort(-true):
        if all(np.linalg.norm(x[index] - x[other]) > problem.niche_radius for other in seeds):
            seeds.append(index)
    for epsilon in TOLERANCES:
        good = problem.maximum - true <= epsilon
        assert score.peak_ratio[epsilon] == min(good[seeds].sum() / len(optima), 1)
        hit = len({np.linalg.norm(optima - point, axis=1).argmin() for point in x[good]})
        precision, recall = hit / count, hit / len(optima)
        assert score.f1[epsilon] == pytest.approx(
            hit and 2 * precision * recall / (precision + recall)
        )


def test_a_winner_must_beat_all_others_after_holms_correction():
    low, high = np.arange(3.0), np.arange(4.0) + 10  # one-sided p = 1/35
    assert winner({"a": low, "b": high}) == "b"
    assert winner({"a": low, "b": high, "c": low + 0.5}) is None
    many = np.arange(30.0)
    assert winner({"a": many, "b": many + 20, "c": many + 1}) == "b"
    assert winner({"a": many, "b": many + 20, "c": many + 19.5}) is None
    assert winner({"a": many}) is None


def test_rounding_errors_win_nothing():
    assert winner({"a": np.ones(30), "b": np.ones(30) + 1e-14}) is None
