import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import robust_mmo
from driftlab_base import InputError
from robust_mmo.formulas import KINKS
from robust_mmo.suite import is_published

# Computed apart from driftlab, by two quadratures that agree to 1e-12.
REFERENCE = [
    json.loads(line)
    for line in (Path(__file__).parent / "data" / "problems.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("known", REFERENCE, ids=lambda known: f"{known['problem']}-{known['d']}")
def test_problems_match_the_reference(known):
    problem = robust_mmo.problem(known["problem"], known["d"])
    x = [probe["x"] for probe in known["probes"]]
    assert problem.f(x) == pytest.approx([probe["f"] for probe in known["probes"]], abs=1e-11)
    assert problem.f_eff(x) == pytest.approx([own["f_eff"] for own in known["probes"]], abs=1e-10)
    row = problem.row()
    exact = {
        "category": "category",
        "budget": "max_evals",
        "optima": "n_original_optima",
        "robust_optima": "n_robust_optima",
    }
    assert {key: row[key] for key in exact} == {key: known[name] for key, name in exact.items()}
    for key in ("niche_radius", "max_f", "max_f_eff"):
        assert row[key] == pytest.approx(known[key], abs=1e-10)
    distances = [row[f"distance_{kind}"] for kind in ("original", "robust", "between")]
    kinds = "original", "robust", "original_robust"
    assert distances == pytest.approx([known[f"min_distance_{kind}"] for kind in kinds], abs=1e-6)
    if known["robust_optima"]:
        assert problem.robust_optima == pytest.approx(np.array(known["robust_optima"]), abs=1e-6)


def test_the_default_instances_are_the_papers():
    chosen = robust_mmo.instances()
    assert [(own.name, own.d) for own in chosen] == [
        (own["problem"], own["d"]) for own in REFERENCE
    ]
    assert all(map(is_published, chosen))


@pytest.mark.parametrize("name", [f"TP{number}" for number in range(1, 8)])
def test_f_eff_matches_adaptive_quadrature_near_kinks_and_edges(name):
    problem = robust_mmo.problem(name, 1)
    (low, high), (back, forth) = problem.bounds[0], problem.disturbance.box[0]
    kinks = KINKS.get(problem.function.curves[0], ())
    places = [kink - offset + 1e-4 for kink in kinks for offset in (back, forth)]
    for x in np.clip([*places, low + 1e-7, high - 1e-11, 0.37 * high], low, high - 1e-11):
        start, stop = max(x + back, low), min(x + forth, high)
        cuts = [start, *sorted(kink for kink in kinks if start < kink < stop), stop]
        area = sum(
            quad(lambda t: problem.function(np.array([[t]]))[0], a, b, epsabs=1e-12, epsrel=1e-12)[
                0
            ]
            for a, b in pairwise(cuts)
        )
        assert problem.f_eff([[x]])[0] == pytest.approx(area / (stop - start), abs=1e-10)


@given(st.sampled_from(REFERENCE), st.integers(0, 1000))
def test_no_point_beats_the_maximum(known, seed):
    problem, rng = robust_mmo.problem(known["problem"], known["d"]), np.random.default_rng(seed)
    near = (
        problem.robust_set.first
        + rng.normal(size=(50, problem.d)) * np.geomspace(1e-8, 9, 50)[:, None]
    )
    assert problem.f_eff(near.clip(*problem.bounds.T)).max() <= problem.maximum + 1e-11


@pytest.mark.peers
@pytest.mark.parametrize(
    ("name", "number"),
    list(zip(range(5, 14), (1, 2, 3, 4, 5, 6, 7, 10, 10), strict=True)),
)
def test_f_matches_ioh(name, number):
    ioh = pytest.importorskip("ioh")
    problem = robust_mmo.problem(f"TP{name}")
    x = np.random.default_rng(name).uniform(*problem.bounds.T, (500, problem.d))
    theirs = ioh.get_problem(1100 + number, 1, problem.d)(x.tolist())
    assert problem.f(x) == pytest.approx(theirs, abs=1e-10)


def test_optima_too_many_to_list_can_still_be_scored():
    problem = robust_mmo.problem("tp4", d=60)
    assert problem.robust_set.count == 2**60
    assert robust_mmo.score(problem, problem.robust_set.first, [0]).f1[1e-5] == 2 / (1 + 2**60)
    with pytest.raises(InputError, match="too many to list"):
        _ = problem.robust_optima


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: robust_mmo.problem("TP14"), "TP1 to TP13"),
        (lambda: robust_mmo.problem("TP6", d=2), "d = 1 only"),
        (lambda: robust_mmo.problem("TP1", d=0), "from 1 to 100"),
        (lambda: robust_mmo.problem("TP1").f([0.5, 0.5]), r"shape \(k, 2\)"),
        (lambda: robust_mmo.problem("TP1").f([["a", "b"]]), r"shape \(k, 2\)"),
        (lambda: robust_mmo.problem("TP1").f_eff([[0, 3]]), "outside the bounds"),
        (lambda: robust_mmo.problem("TP1").f_eff([[0, np.nan]]), "outside the bounds"),
        (lambda: robust_mmo.instances([robust_mmo.problem("TP6"), "TP6"]), "rename one"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_wrong_optimum_is_noticed_when_a_point_beats_it():
    def parabola(x):
        return -(x[:, 0] ** 2)

    wrong = robust_mmo.Problem(
        "wrong",
        f=parabola,
        f_eff=parabola,
        bounds=[(-1, 1)],
        disturbance=0,
        budget=10,
        robust_optima=[[0.5]],
        niche_radius=0.1,
    )
    with pytest.raises(InputError, match="robust optima of wrong are not"):
        robust_mmo.score(wrong, [[0.0]], [0.0])
