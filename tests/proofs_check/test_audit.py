"""The whole audit, run once."""

from dataclasses import replace
from fractions import Fraction

import networkx as nx
import pytest

import driftlab
import markov
import proofs_check
from driftlab_base import InputError
from proofs_check.paper import CLAIMS, terms
from proofs_check.paper.claims import Reading, m, order

FOR_ALL_N = [
    "2.2",
    "2.5",
    "2.7",
    "3.1-c",
    "4.1-d",
    "3.2",
    "3.3",
    "3.5",
    "4.4-a",
    "4.4-b",
    "4.5-D1",
    "W",
]
REFUTED = """
quadrants 2.3 2.7-d 2.8 3.1-g 3.6-b 4.1-b 4.1-e 4.1-g 4.1-h 4.1-i 4.1-j 4.2 4.5-n 4.5-d-reason 4.5-f
4.5-h 4.5-j R-a 4.3-b 4.3-c 4.3-d 4.6-a 4.6-b 4.6-c 4.6-f 4.7 4.7-b 4.9-every 4.9-a 4.9-i
"""
BY_ID = {claim.id: claim for claim in CLAIMS}


@pytest.fixture(scope="module")
def audit():
    return proofs_check.audit()


def test_the_verdicts(audit):
    assert [fault.id for fault in audit.faults] == REFUTED.split()
    assert not [finding.id for finding in audit if finding.verdict == "unknown"]
    assert {audit[id].verdict for id in ("3.1", "3.4", "4.1", "4.3", "4.6", "4.8", "4.9")} == {
        "checked"
    }
    assert {audit[id].verdict for id in ("2.6", "2.10")} == {"assumed"}


def test_the_main_lemmas_have_certificates_that_verify(audit):
    for finding in (*map(audit.findings.get, FOR_ALL_N), audit["2.3"].repair):
        assert proofs_check.verify(finding.certificate).verdict == "proved"


def test_no_proof_rests_on_z3(audit):
    assert not [finding.id for finding in audit if "z3" in repr(finding)]


def test_each_fault_has_a_witness_a_repair_that_holds_and_a_consequence(audit):
    for fault in audit.faults:
        assert fault.witness
        assert fault.repair.verdict in ("proved", "checked")
        assert "survives" in fault.consequence
    assert audit["2.7-d"].transcription
    assert not audit["4.1-g"].transcription


def test_equation_5_fails_at_n_4(audit):
    point = audit["4.1-g"].witness
    n, b = point["n"], 2 * (point["A"] + point["B"])
    distance = abs(point["i"] - point["beta"] * n) + abs(point["j"] - point["alpha"] * n)
    assert n == 4
    assert distance < b
    assert distance * (distance + b) > b - 1


def test_the_printed_regret_differs_from_the_payoffs_own(audit):
    point = audit["R-a"].witness
    n, alpha, beta, i = (point[name] for name in ("n", "alpha", "beta", "i"))
    main = -alpha * beta * n**2 + alpha * n * i - (i < beta * n) * n * (i - beta * n)
    small = ((alpha * n - n * (i < beta * n)) ** 2 - (beta * n - i) ** 2) / n**3
    true = markov.StateRegret(markov.BilinearStar(n, alpha, beta)).at(int(i))
    assert main + small != true == main - small


def test_the_graph_shows_what_a_fault_touches(audit, tmp_path):
    graph = audit.graph()
    assert nx.is_directed_acyclic_graph(graph)
    assert set(graph) == set(audit.findings)
    assert audit["4.1-g"].touches == ("4.1", "4.2", "4.3")
    assert graph.nodes["4.3"]["exposed"]
    assert not graph.nodes["3.2"]["exposed"]
    assert driftlab.plot(audit, tmp_path / "graph.svg").axes[0].texts


@pytest.mark.parametrize(
    ("id", "change"),
    [
        ("3.5", {"given": terms.window[:3]}),
        ("3.2", {"where": None}),
        ("4.4-b", {"given": terms.window}),
        ("4.1-d", {"where": None}),
        ("2.9", {"given": BY_ID["2.9"].printed.given[1:]}),
    ],
)
def test_dropping_a_hypothesis_refutes_a_lemma(id, change):
    assert replace(BY_ID[id].printed, **change).outcome.verdict == "refuted"


def test_a_wrong_order_is_not_checked():
    def times(size):
        return markov.hitting_time(terms.instance(size, Fraction(0)))

    assert order("E(T)", "O", "sqrt(n)", times, (16, 64), "")().verdict == "unknown"
    assert order("E(T)", "Ω", "n^1.5", times, (16, 64), "")().verdict == "unknown"


def test_a_family_that_breaks_only_small_n_refutes_nothing():
    assert Reading("", terms.n >= 10, fails_on={"n": m}).outcome.verdict == "unknown"


def test_ids_are_forgiving_and_unknown_ones_refused():
    assert list(proofs_check.audit([" 2.7D "]).findings) == ["2.7-d"]
    with pytest.raises(InputError, match=r"there are 3\.1, 3\.1-a"):
        proofs_check.audit("3.1-z")
