import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from missdiag_core.protocol.evidence import evidence_state
from missdiag_core.protocol.operators.base import budget
from tests.support.data import DANUBE, conditions_of, instance_of, without

SEVERITIES = (0, 0.1, 0.3, 0.5, 1)
nodes = st.sampled_from("abcdefg")
graphs = st.lists(st.tuples(nodes, st.sampled_from("rst"), nodes), max_size=16)
instances = st.builds(
    lambda edges, sources, answers, seed: instance_of(edges, "?", answers, seed, sources=tuple(sources)),
    graphs,
    st.lists(nodes, max_size=2),
    st.lists(nodes, min_size=1, max_size=2),
    st.integers(0, 9),
)


def removed(instance, operator, severity):
    (condition,) = (each for each in conditions_of(instance, [severity]) if each.operator == operator)
    return [DANUBE.index(instance.edges[edge]) + 1 for edge in condition.version.removed]


@pytest.mark.parametrize(
    ("edges", "severity", "expected"),
    [(7, 0.1, 1), (7, 0.3, 2), (7, 0.5, 4), (7, 1, 6), (5, 0.5, 2), (15, 0.3, 4), (45, 0.7, 32), (1, 1, 0), (9, 0, 0)],
)
def test_budget(edges, severity, expected):
    assert budget(edges, severity) == expected


@pytest.mark.parametrize("seed", range(5))
def test_worked_example(seed):
    instance = instance_of(seed=seed)
    assert (instance.sources, instance.answer_nodes) == (("Vienna", "Budapest"), ("Danube",))
    assert removed(instance, "source_context", 0.1) == [5]
    assert removed(instance, "source_context", 0.3) == removed(instance, "source_context", 1) == [5, 4]
    assert set(removed(instance, "relation", 0.3)) == {1, 2}
    *at_answer, further = removed(instance, "answer_adjacent", 0.5)
    assert set(at_answer) == {1, 2, 3}
    assert further in (4, 5, 7)
    assert 6 not in removed(instance, "answer_adjacent", 1)


@pytest.mark.parametrize(
    ("numbers", "state"),
    [
        ({1, 2, 3}, "answer_removed"),
        ({1, 2}, "disconnected"),
        ({1}, "weakened"),
        ({3}, "weakened"),
        ({4, 5}, "peripheral"),
        ((), "intact"),
    ],
)
def test_evidence_states(numbers, state):
    instance = instance_of()
    assert (
        evidence_state(without(instance, frozenset(instance.edges.index(DANUBE[number - 1]) for number in numbers)))
        == state
    )


def test_infeasible_operators_keep_their_reason():
    def reasons(instance):
        return {each.operator: each.reason for each in conditions_of(instance, [0.3]) if each.reason}

    assert reasons(instance_of(question="Which?")) == {"source_context": "no_sources"}
    assert reasons(instance_of(answers=["Rhine"])) == dict.fromkeys(
        ["source_context", "answer_adjacent"], "no_answer_node"
    )
    assert reasons(instance_of(DANUBE[:3])) == {"source_context": "no_candidates"}
    assert reasons(instance_of(DANUBE[:1])) == {}
    assert evidence_state(without(instance_of(answers=["Rhine"]), [0])) == "unaligned"


def ranks_by_definition(instance, operator):
    """Each candidate's rank, worked out with networkx."""
    graph = nx.Graph((head, tail) for head, _, tail in instance.edges)
    graph.add_nodes_from(instance.nodes)
    sources, answers = set(instance.sources), set(instance.answer_nodes)

    def ends(edge, starts):
        found = nx.multi_source_dijkstra_path_length(graph, starts)
        return [found.get(edge[0], math.inf), found.get(edge[2], math.inf)]

    if operator == "source_context":
        return {
            e: max(ends(e, sources)) for e in instance.edges if sources & {e[0], e[2]} and not answers & {e[0], e[2]}
        }
    if operator == "answer_adjacent":
        return {edge: min(ends(edge, answers)) for edge in instance.edges if min(ends(edge, answers)) <= 1}
    counts = Counter(relation for _, relation, _ in instance.edges)
    return {edge: -counts[edge[1]] if operator == "relation" else 0 for edge in instance.edges}


@given(instances)
def test_operators_remove_their_first_candidates_within_the_budget(instance):
    for condition in conditions_of(instance, SEVERITIES)[1:]:
        if condition.feasible:
            ranks = ranks_by_definition(instance, condition.operator)
            gone = [instance.edges[edge] for edge in condition.version.removed]
            assert len(set(gone)) == min(budget(len(instance.edges), condition.severity), len(ranks))
            assert [ranks[edge] for edge in gone] == sorted(ranks.values())[: len(gone)]


@given(instances)
def test_structural_operators_nest_and_relations_go_in_blocks(instance):
    conditions = conditions_of(instance, SEVERITIES)
    for operator in ("source_context", "relation", "answer_adjacent"):
        removals = [each.version.removed for each in conditions if each.operator == operator]
        assert all(removals[-1][: len(earlier)] == earlier for earlier in removals)
        relations = [instance.edges[edge][1] for edge in removals[-1]]
        assert operator != "relation" or relations == sorted(relations, key=relations.index)


@given(graphs, st.randoms(use_true_random=False))
def test_file_order_and_repeats_do_not_matter(edges, random):
    shuffled = random.sample(edges * 2, 2 * len(edges))
    first, second = (instance_of(each, "a and b?", ["c"]) for each in (edges, shuffled))
    assert first == second
    assert conditions_of(first, SEVERITIES) == conditions_of(second, SEVERITIES)


def test_parallel_edges_go_one_at_a_time():
    instance = instance_of([("a", "r1", "b"), ("a", "r2", "b"), ("b", "r3", "a")], "a?", ["b"])
    assert len(conditions_of(instance, [0.3])[1].version.edges) == 2


@pytest.mark.parametrize("operator", ["random", "source_context", "relation", "answer_adjacent"])
def test_position_does_not_predict_removal(operator):
    edges = [("s", "r", f"n{n}") for n in range(5)] + [("y", "r", f"m{n}") for n in range(5)]
    positions = [
        condition.version.removed[0]
        for number in range(1000)
        for condition in conditions_of(instance_of(edges, "s?", ["y"], id=str(number)), [0.1])
        if condition.operator == operator
    ]
    assert all(65 < count < 135 for count in np.bincount(positions, minlength=10))
