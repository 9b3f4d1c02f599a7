import math

import networkx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import markov
from tests.markov import dense_oracle as oracle


@given(st.lists(st.sets(st.integers(0, 7), min_size=1, max_size=2), min_size=8, max_size=8))
def test_against_networkx_and_matrix_powers(successors):
    matrix = [[(t in heads) / len(heads) for t in range(8)] for heads in successors]
    found, graph = markov.structure(markov.Chain(matrix), target=[0]), oracle.graph_of(matrix)
    classes = {frozenset(c) for c in networkx.strongly_connected_components(graph)}
    closed = {frozenset(c) for c in networkx.attracting_components(graph)}
    assert {frozenset(c.states) for c in found.classes} == classes
    assert {frozenset(c.states) for c in found.closed_classes} == closed
    assert {frozenset(c.states) for c in found.traps} == {c for c in closed if 0 not in c}
    returns = [np.linalg.matrix_power(matrix, steps).diagonal() for steps in range(1, 25)]
    for each in found.classes:
        times = [steps for steps, back in enumerate(returns, 1) if back[each.states[0]]]
        assert each.period == (math.gcd(*times) or None)


def test_a_walk_that_accepts_everything_has_period_two():
    walk = markov.Model(markov.OneMax(7), markov.OneBit(), markov.metropolis(1))
    found = markov.structure(walk)
    assert (found.is_irreducible, found.period) == (True, 2)


def test_rls_pd_is_irreducible_and_rls_gets_trapped():
    assert markov.structure(markov.RLSPD(markov.BilinearStar(10, 0.3, 0.6))).is_irreducible
    (trap,) = markov.structure(markov.RLS(markov.Jump(20, 3))).traps
    assert trap.states == ((17,),)
    assert 17 in trap


def test_the_graph_holds_every_probability():
    model = markov.RLSPD(markov.Bilinear(4))
    graph = markov.transition_graph(model, exact=True)
    for state in graph:
        row = {head: edge["probability"] for head, edge in graph[state].items()}
        assert row == markov.transitions(model, state)
