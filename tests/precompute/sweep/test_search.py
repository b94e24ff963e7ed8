"""The search behind --explain, against brute force."""

import random
from itertools import combinations

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from missdiag_core.protocol.evidence import evidence_edges
from precompute.sweep.explain.search import NOTHING, Search
from tests.support.data import instance_of


def searched(edges, score, removals, budget=10_000, evidence=()):
    """The finished search, and the removals that it asked about."""
    search = Search(edges, evidence, {each: score(each) for each in (NOTHING, *removals)}, budget)
    asked, steps, scores = [], search.run(), None
    try:
        while True:
            wanted = steps.send(scores)
            asked += wanted
            scores = [score(each) for each in wanted]
    except StopIteration:
        assert len(asked) == len(set(asked)) <= budget
        return search, asked


def subsets(edges):
    return [frozenset(part) for size in range(len(edges) + 1) for part in combinations(edges, size)]


def monotone(seed, edges):
    """Has a few answers, each of which needs any one of a few routes whole."""
    draw = random.Random(seed)
    routes = [[set(draw.sample(edges, draw.randint(1, 2))) for _ in range(draw.randint(1, 3))] for _ in range(2)]
    return lambda removed: sum(any(not route & removed for route in each) for each in routes) / len(routes)


def erratic(seed, edges, scores=(0, 0.5, 1, 1, 1)):
    return lambda removed: random.Random(str((seed, sorted(removed & set(edges))))).choice(scores) if removed else 1


def minimal_sets(score, loss):
    return {
        part
        for part in subsets(loss)
        if score(part) <= score(loss) and all(score(part - {edge}) > score(loss) for edge in part)
    }


# With 60 edges, no single edge is tried first.
@pytest.mark.parametrize("size", [8, 60])
@pytest.mark.parametrize("system", [monotone, erratic])
@settings(max_examples=120)
@given(seed=st.integers(0, 10_000), removals=st.lists(st.frozensets(st.integers(0, 7), min_size=1), max_size=4))
def test_every_loss_gets_a_set_that_brute_force_finds_sufficient_and_minimal(size, system, seed, removals):
    score = system(seed, list(range(8)))
    search, _ = searched(size, score, removals, evidence={seed % 8})
    assert set(search.culprits) == {each for each in removals if score(each) < score(NOTHING)}
    for loss, culprits in search.culprits.items():
        assert culprits.verified and culprits.edges in minimal_sets(score, loss)
    assert all(effect == score(NOTHING) - score(frozenset([edge])) for edge, effect in search.effects.items())
    assert size > 40 or len(search.effects) == size


@settings(max_examples=300)
@given(seed=st.integers(0, 10_000), budget=st.integers(1, 30), size=st.sampled_from([7, 60]))
def test_failed_probes_and_a_small_budget_never_make_a_false_claim(seed, budget, size):
    loss, true = frozenset(range(7)), erratic(seed, range(7), (0, 1, 1, 1))

    def score(removed):
        if removed in (NOTHING, loss):
            return float(not removed)
        return None if random.Random(str((seed, sorted(removed), "fails"))).random() < 0.2 else true(removed)

    search, asked = searched(size, score, [loss], budget)
    edges, verified = search.culprits[loss]
    seen = {each: score(each) for each in (NOTHING, loss, *asked)}
    assert seen[edges] == 0
    assert len(edges) == min(len(each) for each in seen if each <= loss and seen[each] == 0) or verified
    assert verified == all(seen.get(edges - {edge}) == 1 for edge in edges)
    assert set(search.effects) == {edge for edge in range(size) if seen.get(frozenset([edge])) is not None}


def test_one_culprit_among_300_removed_edges_takes_at_most_25_answers():
    loss = frozenset(range(300))
    for culprit in loss:
        search, _ = searched(1000, lambda removed, culprit=culprit: float(culprit not in removed), [loss], budget=25)
        assert search.culprits[loss] == ({culprit}, True)


def test_a_large_graph_is_descended_only_where_a_group_matters():
    search, asked = searched(5000, lambda removed: 0.5 - 0.5 * (1234 in removed) + 0.25 * (4000 in removed), [])
    assert {edge: effect for edge, effect in search.effects.items() if effect} == {1234: 0.5, 4000: -0.25}
    assert len(asked) <= 52 and len(search.effects) <= 4


def test_evidence_is_preferred_where_either_edge_would_do():
    loss = frozenset({1, 2})
    for evidence in (1, 2):
        search, _ = searched(4, lambda removed: float(not removed & loss), [loss], evidence={evidence})
        assert search.culprits[loss].edges == {evidence}


@settings(max_examples=150)
@given(st.lists(st.tuples(*[st.sampled_from("abcdefgh")] * 2), min_size=1, max_size=14, unique=True))
def test_evidence_is_what_networkx_finds_on_shortest_paths_or_at_a_gold_node(pairs):
    edges = [(f"node {head}", "r", f"node {tail}") for head, tail in pairs]
    instance = instance_of(edges, "Which?", ("node g", "node h"), sources=("node a", "node b"))
    graph = nx.Graph((head, tail) for head, _, tail in edges)
    steps = {
        frozenset(step)
        for source in instance.sources
        for gold in instance.answer_nodes
        if source in graph and gold in graph and nx.has_path(graph, source, gold)
        for path in nx.all_shortest_paths(graph, source, gold)
        for step in nx.utils.pairwise(path)
    }
    assert evidence_edges(instance) == {
        position
        for position, (head, _, tail) in enumerate(instance.edges)
        if frozenset((head, tail)) in steps or {head, tail} & set(instance.answer_nodes)
    }
