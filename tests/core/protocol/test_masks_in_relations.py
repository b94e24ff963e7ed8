"""Masks on graphs whose relations are descriptions or keywords, as GraphRAG's and LightRAG's are."""

import re
from dataclasses import replace

import pytest

import missdiag
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from missdiag_core.generation.benchmark import generate
from missdiag_core.generation.labelled import LabelledWorld
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.masks import Masks
from missdiag_core.protocol.names_in_text import KnownNames
from missdiag_core.stats.pairing import mask_twin
from missdiag_core.stats.study import Study
from missdiag_core.store.codecs import pack_instance, unpack_instance
from missdiag_core.store.reader import Reader
from precompute.contract import system_input
from tests.support.data import conditions_of, instance_of, without, write_rows
from tests.support.described import REAL_WORDS, by_words, described_edges, write_graphrag

ELSEWHERE = [
    ("BO LIND", "Bo Lind keeps the harbour, and the bank pays it.", "HARBOUR"),
    ("CHILE", "Chile founded the Central Bank.", "CENTRAL BANK"),
    ("WHO", "The WHO hired IT staff.", "IT"),
]


@pytest.fixture(params=["own triples", "--kg"])
def load(request, tmp_path):
    rows = [row for row, _ in zip(generate(LabelledWorld(described_edges(), {}), 2, 0), range(40), strict=False)]
    data = str(write_rows(tmp_path / "q.jsonl", rows))
    support = {"kg": str(write_graphrag(tmp_path)), "hops": 2} if request.param == "--kg" else {}
    return lambda **options: load_dataset(data, Protocol(severities=[0.3], **support, **options))


def masked(edges, question="Where does Ana Roe work?", sources=("ANA ROE",), answers=("TESSICK LINES",), **fields):
    """The relations and the question, with each word of a mask written as <the name's first word, 1 or 2>."""
    instance, known = instance_of(edges, question, answers, sources=sources, **fields), KnownNames()
    known.add([*edges, *ELSEWHERE], instance.labels)
    if (twin := (masks := Masks(0, known)).masked(instance)) is None:
        return None
    meaning = {
        word: f"<{name.split()[0]}{number}>"
        for name, mask in masks._masks.items()
        for number, word in enumerate(mask.split(), 1)
    }
    texts = {twin.unmasked_edge(at): twin.label(edge[1]) for at, edge in enumerate(twin.edges)}
    pattern = re.compile("|".join(meaning))
    return [pattern.sub(lambda word: meaning[word[0]], text) for text in (*map(texts.get, edges), twin.question)]


def test_a_system_with_no_memory_scores_the_same_on_both_twins(load, tmp_path):
    db, profiles = tmp_path / "r.duckdb", []
    for dataset in (load(), load(mask_names=True)):
        assert len(dataset) == 40
        profiles.append(missdiag.run(dataset, {"words": by_words}, db, metrics=["exact_f1"]).profile())
    assert profiles[0]["complete"].min() > 25
    for column in ("complete", "delta"):
        assert list(profiles[1][column]) == pytest.approx(list(profiles[0][column]), abs=1)
    assert mask_twin(Study(Reader(db), name := load().name)) == f"{name}-masked"
    assert mask_twin(Study(Reader(db), f"{name}-masked")) == name


def test_no_real_name_is_left_and_the_same_edges_go(load):
    for named, twin in zip(load(), load(mask_names=True), strict=True):
        stored = unpack_instance(pack_instance(twin))
        assert REAL_WORDS.isdisjoint(re.findall(r"\w+", repr(system_input(without(stored), with_nodes=True)).lower()))
        first, second = (
            [each.version.removed for each in conditions_of(one, [0.2, 0.5], draws=2)] for one in (named, stored)
        )
        assert first == second


def test_a_limit_changes_no_mask(load):
    few, every = load(mask_names=True, context=0, limit=1), load(mask_names=True, context=0)
    assert (few.identity, few.instances[0]) == (every.identity, every.instances[0])


def test_a_twin_stored_with_real_names_in_its_relations_is_not_resumed(load, tmp_path, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr(KnownNames, "in_relations", False)
        missdiag.run(load(mask_names=True, limit=2), ["hub"], db := tmp_path / "r.duckdb", metrics=["exact_f1"])
    with pytest.raises(MissDiagError, match="another protocol: mask_names was True and is now 'also in relations'"):
        missdiag.run(load(mask_names=True), ["hub"], db, metrics=["exact_f1"])


def test_a_twin_whose_relations_hold_no_name_is_the_released_one():
    dataset = load_dataset("atlas:dev", Protocol(mask_names=True, limit=40))
    assert dataset.identity["mask_names"] is True
    assert digest([instance.digest for instance in dataset]) == "8ad509fce71414cdf50b34f2b821295d"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ana roe's firm is TESSICK-LINES.", "<ana1> <ana2>'s firm is <tessick1> <tessick2>."),
        ("Dr. Roe, or Ána, joined Tessick in May 1990.", "Dr. <ana2>, or <ana1>, joined <tessick1> in May 1990."),
        ("Ana M. Roe met Bo Lind. Lind left.", "<ana1> M. <ana2> met <bo1> <bo2>. <bo2> left."),
        ("The Roes run a Chilean firm.", "The <ana2>s run a <chile1> <chile2>an firm."),
        ("Roe sails from the harbour. Bank loans pay.", "<ana2> sails from the harbour. Bank loans pay."),
        ("It is Roe who advises the WHO.", "It is <ana2> who advises the <who1> <who2>."),
        ("Roe, trust", "<ana2>, trust"),
        ("tessick lines, employment", "<tessick1> <tessick2>, employment"),
        ("sent from Chile", "sent from <chile1> <chile2>"),
    ],
)
def test_names_are_masked_however_a_relation_writes_them(text, expected):
    assert masked([("ANA ROE", text, "TESSICK LINES")])[0] == expected


def test_initials_and_a_shared_surname_are_hidden():
    edges = [
        ("ANA ROE", "Ana Roe works at Tessick Lines (TL).", "TESSICK LINES"),
        ("ANA ROE", "The Roe twins.", "TIM ROE"),
    ]
    first, second, _ = masked(edges)
    assert re.fullmatch(r".* <tessick1> <tessick2> \((?!TL)[A-Z]{2}\)\.", first)
    assert second == "The <roe1> twins."


def test_a_name_that_is_also_a_word_is_masked_where_it_names_an_end():
    edges = [("WILL", "Will says that he will ship oil.", "OIL"), ("WILL", "Prices of oil will rise in Oslo.", "OSLO")]
    assert masked(edges, "What will Will ship from Oslo?", ("WILL",), ("OIL",)) == [
        "<will1> <will2> says that he will ship <oil1> <oil2>.",
        "Prices of <oil1> <oil2> will rise in <oslo1> <oslo2>.",
        "What will <will1> <will2> ship from <oslo1> <oslo2>?",
    ]


def test_text_without_spaces_is_masked():
    found = masked([("李明", "李明在华岳工作。", "华岳")], "李明在哪里工作？", ("李明",), ("华岳",))
    assert found == ["<李明1> <李明2>在<华岳1> <华岳2>工作。", "<李明1> <李明2>在哪里工作？"]


@pytest.mark.parametrize("name", ["capital", "has capital", "Date of Capital", "CAPITAL_OF", "place.capital", "P1"])
def test_an_ordinary_relation_stays_in_the_graph_and_the_question(name):
    edges = [("ANA ROE", name, "TESSICK LINES"), ("TESSICK LINES", "Tessick is big.", "Capital")]
    label = (labels := {"P1": "Bank of Chile ID"}).get(name, name)
    relation, _, question = masked(edges, f"What is the {label} of Ana Roe?", labels=labels)
    assert (relation, question) == (label, f"What is the {label} of <ana1> <ana2>?")


def test_descriptions_that_differ_only_in_a_names_case_stay_two_relations():
    edges = [("ANA", text, "TESSICK") for text in ("Ana works at Tessick.", "ANA works at Tessick.", "Tessick", "owns")]
    named = instance_of(edges, "Where does Ana work?", ["TESSICK"])
    (known := KnownNames()).add(named.edges, named.labels)
    twin = Masks(0, known).masked(named)
    assert len({edge[1] for edge in twin.edges}) == 4
    assert tuple(map(twin.unmasked_edge, range(4))) == named.edges
    assert not re.search("ana|tessick", repr(replace(twin, unmasked={})), re.I)


@pytest.mark.parametrize("question", ["Where does Roe work?", "Where does she work?"])
def test_a_row_that_does_not_name_its_source_is_left_out(question):
    assert masked([("ANA ROE", "Ana Roe works at Tessick Lines.", "TESSICK LINES")], question) is None


def test_a_twin_that_an_earlier_release_stored_with_the_real_names_is_not_compared(load, db, monkeypatch):
    monkeypatch.setattr(KnownNames, "in_relations", False)
    for dataset in (named := load(limit=12), masked := load(limit=12, mask_names=True)):
        missdiag.run(dataset, {"words": by_words}, db, metrics=["exact_f1"])
    with pytest.raises(MissDiagError, match="left the real names in the descriptions"):
        missdiag.compare(db, "words", "words", dataset=named.name, baseline_dataset=masked.name)
