"""`wrong_fact` and `conflicting_fact`, on random graphs."""

from collections import Counter
from random import Random

import pandas as pd
import pytest

import missdiag
from missdiag import Results
from missdiag_core.protocol.conditions import conditions_at
from missdiag_core.protocol.text import name_key
from precompute.contract import system_input
from tests.support.data import write_rows
from tests.support.studies import query

BOTH = ["wrong_fact", "conflicting_fact"]


def world(folder, seed, /, with_ids=False, **options):
    """Forty questions on a graph of 60 nodes, some of which share a name or are an answer's alias."""
    random = Random(seed)

    def node(number):
        name = f"Place {chr(65 + number % 26)}{'x' * (number % 52 // 26)}"
        return f"{name} (Q{number + 100})" if with_ids else name

    edges = sorted({(node(random.randrange(60)), random.choice("abc"), node(random.randrange(60))) for _ in range(170)})
    rows = []
    for number in range(40):
        own = random.sample(edges, 9)
        source, answers = own[0][0].partition(" (")[0], [edge[2].partition(" (")[0] for edge in own[: 1 + number % 2]]
        alias = node(random.randrange(60)).partition(" (")[0].upper()
        row = {"id": f"q{number}", "question": f"Where is {source}?", "answers": answers, "sources": [source]}
        rows.append(row | {"aliases": {answers[0]: [alias]}, "triples": own})
    options = {"operators": [*BOTH, "answer_adjacent"], "severities": [0.1, 0.5], "draws": 2} | options
    return missdiag.load(write_rows(folder / "q.jsonl", rows), **options)


def conditions(dataset):
    for instance in dataset:
        yield instance, {each.place: each for each in conditions_at(instance, dataset.places, dataset.operators)}


@pytest.mark.parametrize(("seed", "with_ids"), [(0, False), (1, True), (2, True)])
def test_no_stand_in_is_gold_or_true_and_the_edges_are_those_of_answer_adjacent(tmp_path, seed, with_ids):
    dataset, checked = world(tmp_path, seed, with_ids), 0
    true = set(dataset.background()[0])
    for instance, made in conditions(dataset):
        assert len({each.feasible for place, each in made.items() if place.operator in BOTH}) == 1
        gold = set(instance.answer_nodes) - set(instance.sources)
        names = {name_key(name) for node in instance.nodes for name in (node, instance.label(node))}
        names |= {name_key(name) for each in instance.aliases.values() for name in each}
        for (operator, severity, draw), condition in made.items():
            if operator != "wrong_fact" or not condition.feasible:
                continue
            wrong, conflicting = condition.version, made["conflicting_fact", severity, draw].version
            assert conflicting.added == wrong.added and not conflicting.removed and true.isdisjoint(wrong.added)
            assert true.isdisjoint(edge[::-1] for edge in wrong.added)
            if gold == set(instance.answer_nodes):
                adjacent = made["answer_adjacent", severity, draw].version.removed
                assert wrong.removed == tuple(edge for edge in adjacent if gold & set(instance.edges[edge][::2]))
            stand_ins = {}
            for position, new in zip(wrong.removed, wrong.added, strict=True):
                old = instance.edges[position]
                assert old[1] == new[1] and [old[end] != new[end] for end in (0, 2)] == [old[0] in gold, old[2] in gold]
                for end in (end for end in (0, 2) if old[end] in gold):
                    if old[end] not in stand_ins:
                        assert any(edge[1] == new[1] and edge[end] == new[end] for edge in true)
                    assert stand_ins.setdefault(old[end], new[end]) == new[end]
                    assert name_key(wrong.extended.label(new[end])) not in names
                    checked += 1
            assert set(made["wrong_fact", 0.1, draw].version.added) <= set(wrong.added)
    assert checked > 150


@pytest.mark.parametrize("masked", [False, True])
def test_an_added_edge_cannot_be_told_by_its_place_or_id(tmp_path, masked):
    places = Counter()
    for seed in range(4):
        options = {"seed": seed, "severities": [0.1], "draws": 3, "context": 0, "mask_names": masked}
        for instance, made in conditions(world(tmp_path, seed, with_ids=True, **options)):
            for version in (each.version for place, each in made.items() if place[0] == BOTH[1] and each.feasible):
                task, (added,) = system_input(version), version.added
                places[task.edges.index(added)] += 1
                assert [edge for edge in task.edges if edge != added] == list(instance.edges)
                assert list(task.labels) == sorted(task.labels)
                for node in added[::2]:
                    assert node[0] == ("n" if masked else "Q") and ("Place" in task.labels[node]) != masked
                    assert not masked or len(node) == len(instance.sources[0])
    expected = places.total() / 10
    assert len(places) == 10 and sum((seen - expected) ** 2 / expected for seen in places.values()) < 27.9  # p = 0.001


def test_masks_swap_the_same_edges(tmp_path):
    named, masked = ([made for _, made in conditions(world(tmp_path, 3, mask_names=mask))] for mask in (False, True))
    assert [[each.version.removed for each in made.values()] for made in masked] == [
        [each.version.removed for each in made.values()] for made in named
    ]


def capitals(folder, relation="capital"):
    rows = [
        {
            "id": f"q{n}",
            "question": f"What is the capital of L{n}?",
            "answers": [f"C{n}"],
            "triples": [[f"L{n}", relation.format(n), f"C{n}"], [f"L{n}", "has", f"River{n}"]],
        }
        for n in range(12)
    ]
    return write_rows(folder / "q.jsonl", rows)


def believer(question, sources, triples):
    return [tail for _, relation, tail in triples if relation == "capital"]


def test_misled_is_the_part_of_wrong_that_names_a_stand_in_and_the_added_edge_is_the_culprit(db, tmp_path):
    systems = {"believer": believer, "stubborn": lambda *_: ["Nowhere"]}
    before = missdiag.run(missdiag.load(capitals(tmp_path), context=0), systems, db, metrics="exact_f1").profile()
    dataset = missdiag.load(capitals(tmp_path), context=0, operators=BOTH)
    table = missdiag.run(dataset, systems, db, metrics="exact_f1", explain=True).outcomes()
    shares = table.set_index(["system", "operator"])[["right", "wrong", "misled"]]
    assert [shares.loc["believer", name].tolist() for name in BOTH] == [[0, 100, 100], [50, 50, 50]]
    assert shares.loc["stubborn", "wrong_fact"].tolist() == [0, 100, 0] and not shares.loc["believer", "random"].iloc[2]
    pd.testing.assert_frame_equal(Results(db).profile()[: len(before)], before)
    assert query(db, "SELECT DISTINCT edit FROM culprits WHERE operator = 'conflicting_fact'") == [("added",)]


def test_without_a_stand_in_the_instance_is_infeasible(tmp_path):
    dataset = missdiag.load(capitals(tmp_path, "capital {}"), operators=BOTH)
    assert {row["reason"] for row in missdiag.perturb(dataset, audit=True)} == {None, "no_stand_in"}
    assert {row["operator"] for row in missdiag.perturb(dataset)} == {"complete"}
