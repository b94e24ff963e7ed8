"""The fast ways with large graphs give just what the plain ones do, on which stored ids and digests rest."""

import pickle
from hashlib import blake2b
from random import Random

import numpy as np
import pytest

from missdiag_core.datasets.terms import GraphBuilder
from missdiag_core.protocol import hashing
from missdiag_core.protocol.graph import adjacency_of, distances, nodes_of
from missdiag_core.protocol.hashing import digest, hasher, shuffled
from missdiag_core.protocol.numbered import LazyAdjacency, Numbered
from missdiag_core.store.codecs import labels_row, pack_instance, unpack_instance
from tests.support.data import instance_of

ODD = ['say "a\\b"', "Zoë", "Zoe\u0308", "😀", '"], ["', "likes", " padded ", "Paris (Q90)"]


def edges_of(size):
    """With loops, parallel edges, and a term that is both a node and a relation."""
    draw, nodes = Random(size), [*ODD, *map(str, range(size // 2))]
    return [(draw.choice(nodes), draw.choice(["likes", "née"]), draw.choice(nodes)) for _ in range(size)]


def adjacency_without(edges, positions):
    return adjacency_of(edge for position, edge in enumerate(edges) if position not in positions)


@pytest.fixture(params=[0, 1, 30, 700])
def edges(request):
    return edges_of(request.param)


def test_an_instance_is_digested_packed_and_spooled_as_its_plain_edges_are(edges):
    instance = instance_of(edges, sources=("Zoë",), labels={"likes": "aime", "1": "ün"})
    seen = instance.question, instance.sources, tuple(instance.edges), instance.labels
    assert instance.input_digest == digest("q", *seen)
    assert unpack_instance(pack_instance(instance)) == instance == pickle.loads(pickle.dumps(instance))
    row = labels_row("d", instance)
    assert [row.labels[term - 1] for term in row.terms] == [
        label for edge in instance.edges for label in instance.triple(edge)
    ]


def test_numbered_edges_are_taken_added_and_told_apart_as_plain_ones_are(edges):
    numbered, draw = Numbered.of(edges), Random(0)
    positions, more = draw.sample(range(len(edges)), len(edges) // 2), [("new", "likes", "Zoë"), *edges[:1]]
    for found, plain in (
        (numbered.take(positions), [edges[at] for at in positions]),
        (numbered.plus(more), edges + more),
        (numbered.plus(more).distinct(), list(dict.fromkeys(edges + more))),
    ):
        assert found == tuple(plain) and nodes_of(found) == nodes_of(plain)
        # A system must not learn from the terms what was removed.
        assert Numbered.of(found).terms == Numbered.of(plain).terms
    assert list(numbered.touching({"Zoë", "likes"})) == [edge for edge in edges if {"Zoë", "likes"} & {*edge[::2]}]


def test_the_lazy_adjacency_is_the_plain_one(edges):
    lazy = LazyAdjacency(Numbered.of(edges))
    assert list(lazy.items()) == list(adjacency_of(edges).items())
    assert "née" not in lazy and "absent" not in lazy


def test_a_search_that_stops_early_finds_the_targets_and_all_that_is_nearer(edges):
    adjacency, draw = adjacency_of(edges), Random(0)
    for _ in range(30 if edges else 0):
        start, *targets = draw.choices(list(adjacency), k=3)
        without = set(draw.sample(range(len(edges)), len(edges) // 2))
        left = adjacency_without(edges, without)
        everything, found = distances(left, [start]), distances(left, [start], targets)
        farthest = max(everything.get(node, len(edges) + 1) for node in targets)
        needed = {node for node, hops in everything.items() if hops < farthest or node in targets}
        assert needed <= found.keys() and found.items() <= everything.items()


def test_hops_over_numbers_are_those_of_a_plain_search(edges):
    adjacency, numbered, draw = adjacency_of(edges), Numbered.of(edges), Random(0)
    for _ in range(30):
        start, *goals = draw.choices([*adjacency, "absent", "née"], k=4)
        goals = [goal for goal in goals if goal != start]
        without = set(draw.sample(range(len(edges)), len(edges) // 2))
        everything = distances(adjacency_without(edges, without), [start])
        assert numbered.hops(start, goals, without) == {goal: everything[goal] for goal in goals if goal in everything}


def test_triples_read_at_once_are_those_read_one_by_one(edges):
    at_once, one_by_one = GraphBuilder(), GraphBuilder()
    read = at_once.evidence(list(map(list, edges)), "the triples")
    for edge in edges:
        one_by_one.add(*edge)
    assert (list(read), at_once.labels) == (one_by_one.edges(), one_by_one.labels)


def test_orders_are_those_of_a_stable_sort_by_hash_or_chance(edges):
    salt = bytes.fromhex(digest("order", 1))
    keys = [blake2b(salt + "\0".join(edge).encode(), digest_size=12).digest() for edge in edges]
    key = hasher("order", 1)
    assert [key(*edge) for edge in edges] == keys
    assert key.order(edges) == sorted(range(len(edges)), key=keys.__getitem__)
    chance = Random(int(digest("random", 1), 16)).random
    assert shuffled(len(edges), "random", 1) == sorted(range(len(edges)), key=lambda _: chance())


def test_keys_that_begin_alike_are_told_apart_by_the_rest():
    assert hashing._rising([b"bb", b"ba", b"a"], np.array([2, 2, 1])) == [2, 1, 0]
