import json
import re

import pytest

from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol import masks
from missdiag_core.protocol.masks import Masks
from missdiag_core.protocol.names_in_text import KnownNames
from missdiag_core.scoring.replies import ReplyReader
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.codecs import pack_instance, unpack_instance
from precompute.contract import system_input
from tests.support.data import DANUBE, condition_rows, conditions_of, instance_of, row, without, write_rows

WITH_IDS = row(
    2,
    question="Which river, once called Ister, passes WIEN_Mitte and Győr's centre since 4 May 1990?",
    answers=["Danube (Q1653)", "Little Danube"],
    aliases={"Danube": ["Ister"]},
    triples=[
        ["Danube (Q1653)", "passes (P1)", "Wien Mitte (Q11)"],
        ["Danube (Q1653)", "passes (P1)", "Gyor (Q12)"],
        ["Danube (Q1653)", "name (P2)", "Danube"],
        ["Gyor (Q12)", "twin (P3)", "Gyor (Q13)"],
        ["Gyor (Q12)", "since (P4)", "4 May 1990"],
        ["Gyor (Q12)", "has (P5)", "Bank"],
        ["Gyor (Q13)", "has (P5)", "bank"],
    ],
)
REAL = r"danube|ister|wien|gy.r|bank|vienna|budapest|austria|black sea|europe|atlantic|\bQ\d\d"


def masks_of(seed):
    return Masks(seed, KnownNames())


@pytest.fixture
def twins(tmp_path):
    data = write_rows(tmp_path / "rivers.jsonl", [row(1), WITH_IDS, row(3, sources=["Vienna", "Austria"])])
    return [load_dataset(str(data), Protocol(mask_names=masked)) for masked in (False, True)]


def test_masking_makes_a_data_set_of_its_own_and_counts_what_it_leaves_out(twins, caplog, tmp_path):
    named, masked = twins
    assert (masked.name, masked.identity) == (f"{named.name}-masked", {**named.identity, "mask_names": True})
    assert "mask_names" not in named.identity
    assert ([each.id for each in masked], masked.about["not_masked"]) == (["q1", "q2"], 1)
    assert load_dataset(str(tmp_path / "rivers.jsonl"), Protocol(mask_names=True, name="mine")).name == "mine"
    assert "left out 1 of 3 questions, such as 'q3'" in caplog.text
    with pytest.raises(MissDiagError, match="none can be masked"):
        load_dataset(str(write_rows(tmp_path / "no.jsonl", [row(question="Which?")])), Protocol(mask_names=True))


def test_the_same_edges_go_in_the_same_order(twins):
    def facts(instance):
        conditions = conditions_of(instance, [0.1, 0.3, 0.5], draws=4, placebo=True)
        return [(each.version.removed, each.version.given, each.evidence, each.reason) for each in conditions]

    for named, masked in zip(*twins, strict=False):
        stored = unpack_instance(pack_instance(masked))
        assert facts(stored) == facts(named)
        assert [stored.unmasked_edge(position) for position in range(len(stored.edges))] == list(named.edges)
        assert (len(masked.nodes), masked.context) == (len(named.nodes), named.context)


def test_no_system_sees_a_real_name(twins):
    for instance in twins[1]:
        seen = [list(condition_rows(instance, [0.3])), repr(system_input(without(instance), with_nodes=True))]
        assert not re.search(REAL, json.dumps([seen, instance.answers, instance.aliases], ensure_ascii=False), re.I)
    first, second = twins[1]
    assert first.answers[0] == second.answers[0]
    assert re.fullmatch(
        rf"Which river, once called {first.answers[0]}, passes \w+ \w+ and \w+ \w+'s centre since 4 May 1990\?",
        second.question,
    )
    assert {second.label(edge[1]) for edge in second.edges} == {"passes", "name", "twin", "since", "has"}
    assert "Q1653" in next(condition_rows(second, [0.3], audit=True))["unmasked"].values()


def test_names_score_and_are_read_as_before(twins):
    def scores(instance):
        names = [*instance.nodes, *map(instance.label, instance.nodes), *instance.answers]
        names += [alias for aliases in instance.aliases.values() for alias in aliases]
        return [each.values["exact_f1"] for each in Scorer(["exact_f1"]).score([(instance, [n], None) for n in names])]

    for named, masked in zip(*twins, strict=False):
        assert scores(masked) == scores(named)
        assert any(scores(masked))
        reply = f"It passes {masked.label(masked.sources[-1])}, so the answer is {masked.answers[0]}."
        assert ReplyReader.of(masked).read(reply).answers == [masked.answers[0]]


@pytest.mark.parametrize("value", ["1,234.5", "+43", "-0479-01-01T00:00:00Z", "May 1990", "1990-05", "12:30", "yes"])
def test_numbers_and_dates_stay(value):
    masked = masks_of(0).masked(instance_of([*DANUBE, ("Vienna", "has", value)], answers=[value]))
    assert masked.answers == masked.answer_nodes == (value,)


def test_a_word_is_not_masked_as_a_code_or_where_it_is_a_relation():
    edges = [("Albania", "currency", "ALL"), ("ALL", "is a", "currency"), ("Albania", "has", "50 Cent")]
    instance = instance_of(edges, "Do all in Albania use the currency ALL, as 50 Cent does?", sources=("Albania",))
    question = masks_of(0).masked(instance).question
    assert re.fullmatch(r"Do all in \w+ \w+ use the currency \w+ \w+, as \D+ does\?", question)


def test_masks_follow_the_seed_and_the_entity_and_never_collide(monkeypatch):
    assert masks_of(0).masked(instance_of()) == masks_of(0).masked(instance_of()) != masks_of(1).masked(instance_of())
    shared = masks_of(0)
    spellings = [instance_of([("Q1", "in", "Austria")], f"{name}?", labels={"Q1": name}) for name in ("Wien", "Vienna")]
    assert len({shared.masked(each).question for each in spellings}) == 1

    monkeypatch.setattr(masks, "_SOUNDS", ("abcd", "ei"))
    crowded = masks_of(0).masked(instance_of([("Vienna", "has", f"park {number}") for number in range(50)]))
    assert len(set(map(crowded.label, crowded.nodes))) == 51
