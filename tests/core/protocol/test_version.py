import pickle
from dataclasses import replace
from itertools import combinations

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from missdiag_core.protocol.conditions import Condition, Place
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.version import Version
from missdiag_core.store import codecs
from precompute.contract import system_input
from tests.support.data import DANUBE, conditions_of, instance_of

NODES = st.sampled_from("abcdefg")
EDGES = st.lists(st.tuples(NODES, st.sampled_from(["r", "a"]), NODES), min_size=1, max_size=10, unique=True)
CHAIN = [("a", "r", "b"), ("b", "r", "c"), ("a", "r", "d"), ("d", "r", "e"), ("e", "r", "c")]


def with_reach(edges, reach, answers=("c",)):
    return replace(instance_of(edges, "a?", answers, sources=("a",)), reach=reach)


def cutting(instance, *edges, added=()):
    return Version(instance, tuple(map(instance.edges.index, edges)), added)


@given(EDGES, st.integers(1, 3), st.data())
def test_a_system_gets_the_support_that_would_be_cut_from_what_is_left(edges, reach, data):
    instance = with_reach(edges, reach)
    removed = data.draw(st.lists(st.sampled_from(edges), unique=True))
    added = tuple(set(data.draw(EDGES)[:2]) - set(edges))
    left = [edge for edge in (*edges, *added) if edge not in removed]
    graph = nx.MultiGraph([(head, tail) for head, _, tail in left])
    graph.add_nodes_from(instance.sources)
    near = set().union(*(nx.single_source_shortest_path_length(graph, each, reach - 1) for each in instance.sources))
    version = cutting(instance, *removed, added=added)
    assert sorted(version.edges) == sorted(edge for edge in left if {edge[0], edge[2]} & near)
    assert version.out_of_reach.isdisjoint(version.removed)
    if "a" in near and "a" in {end for edge in left for end in edge[::2]}:
        cut = KnowledgeGraph(left, {}).support(Row("q", "a?", ("c",), sources=("a",)), reach)
        assert set(cut.edges) == set(version.edges)


def test_two_versions_share_a_key_just_if_a_system_gets_the_same():
    instance = with_reach(CHAIN, 2)
    additions = [(), (("a", "r", "x"),), (("a", "r", "y"),), (("x", "r", "y"),), (("a", "r", "x"), ("x", "r", "y"))]
    versions = [
        Version(instance, removed, added, labels, shuffle)
        for size in range(3)
        for removed in combinations(range(len(CHAIN)), size)
        for added in additions
        for labels in ({}, {"x": "Ex"})
        for shuffle in (None, 0)
    ]
    seen = {}
    for version in versions:
        assert seen.setdefault(version.key, system_input(version, True)) == system_input(version, True)
    plain = [each for each in versions if each.shuffle is None]
    assert len({each.key for each in plain}) == len({repr(system_input(each)) for each in plain}) < len(plain)


@given(EDGES)
def test_an_added_edge_stands_where_it_would_if_it_were_true(edges):
    *own, new = edges
    assert Version(with_reach(own, None), added=(new,)).edges == with_reach(edges, None).edges


def test_a_node_out_of_reach_is_not_given_as_an_orphan():
    nodes = [system_input(cutting(with_reach(CHAIN, reach), CHAIN[0]), True).node_ids for reach in (None, 2)]
    assert nodes == [tuple("abcde"), tuple("ade")]


def test_reach_uses_no_budget_and_leaves_the_removals_as_they_were():
    whole, near = (conditions_of(replace(instance_of(), reach=reach), [0.1, 0.5]) for reach in (None, 1))
    assert [each.version.removed for each in whole] == [each.version.removed for each in near]


def test_evidence_goes_by_what_is_in_reach_and_an_addition_is_never_intact():
    def state(instance, *removed, added=()):
        condition = Condition.of(Place("x", 0, 0), cutting(instance, *removed, added=added))
        return condition.evidence, condition.answer_present

    assert state(with_reach(CHAIN, None), CHAIN[0]) == ("weakened", True)
    assert state(with_reach(CHAIN, 2), CHAIN[0]) == ("disconnected", False)
    assert state(with_reach(CHAIN, None), added=(("a", "r", "x"),)) == ("added", True)


def test_a_version_is_stored_and_pickled_whole():
    instance = replace(instance_of(DANUBE), reach=2)
    version = Version(instance, (3, 1), (("Vienna", "near", "Q1"),), {"Q1": "Linz"}, shuffle=1)
    condition = Condition.of(Place("mine", 0.3, 1), version)
    row = codecs.condition_row("d", condition)
    assert row.added == [["Vienna", "near", "Linz"]]
    assert codecs.condition_of(codecs.unpack_instance(codecs.pack_instance(instance)), row) == condition
    assert pickle.loads(pickle.dumps(condition)) == condition
