import pytest
from hypothesis import given
from hypothesis import strategies as st

from missdiag_core.scoring.metrics import METRICS
from missdiag_core.scoring.scorer import Scorer
from tests.support.data import instance_of
from tests.support.studies import NeverJudge


class AlwaysJudge(NeverJudge):
    def equivalent(self, pairs):
        return [True] * len(pairs)


def scores(predicted, gold, judge=NeverJudge, text=None, **fields):
    return Scorer(list(METRICS), judge()).score([(instance_of(answers=gold, **fields), predicted, text)])[0].values


@pytest.mark.parametrize(
    ("predicted", "gold", "expected"),
    [
        (["Apollo 13"], ["Apollo 13", "Apollo 1"], {"precision": 1, "recall": 0.5, "exact_f1": 2 / 3}),
        (["oslo"], ["Oslo", "Oslo"], {"exact_f1": 1}),
        (["Oslo", "OSLO."], ["Oslo"], {"exact_f1": 1}),
        (["wrong", "right"], ["right"], {"hits_at_1": 0, "hits_any": 1}),
        ([], ["Oslo"], dict.fromkeys(METRICS, 0)),
        ([""], ["Oslo"], dict.fromkeys(METRICS, 0)),
        (["Portland, Oregon"], ["Portland, Oregon"], {"exact_f1": 1}),
        (["C++"], ["C"], {"exact_f1": 0, "semantic_f1": 0}),
        (["???"], ["!!!"], {"exact_f1": 0, "semantic_f1": 0}),
        (["."], ["Oslo", '""'], {"exact_f1": 0, "semantic_f1": 0}),
        (["new_zealand"], ["New Zealand"], {"exact_f1": 1}),
        (["“Straße”."], ["STRASSE"], {"exact_f1": 1}),
        (["Sao Paulo"], ["São Paulo"], {"exact_f1": 0, "semantic_f1": 1}),
        (["4 July 1776", "1,000"], ["1776-07-04T00:00:00Z", "1000"], {"exact_f1": 0, "semantic_f1": 1}),
        (["the Hague"], ["Hague"], {"exact_f1": 0, "semantic_f1": 1}),
    ],
)
def test_cases(predicted, gold, expected):
    found = scores(predicted, gold)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("predicted", "text", "gold", "hit"),
    [
        (["Bern"], "Bern, though some say OSLO.", "Oslo", 1),
        (["Bern"], "<think>Oslo?</think>Bern", "Oslo", 0),
        ([], "It is in Hague.", "The Hague", 1),
        ([], "the U.S. Army", "US Army", 1),
        (["Apollo 13"], None, "Apollo 1", 1),
        (["New", "York"], None, "New York", 0),
        ([], "", "Oslo", 0),
        ([], "anything", "The", 0),
        ([], "anything", "!!!", 0),
        (["!!!"], "The band is !!!", "!!!", 1),
        (["Christiania"], "It is Christiania.", "Oslo", 1),
    ],
)
def test_hits_in_text_is_a_substring_test_that_skips_reasoning(predicted, text, gold, hit):
    assert scores(predicted, [gold], text=text, aliases={"Oslo": ("Christiania",)})["hits_in_text"] == hit


def test_equal_answers_with_different_texts_are_scored_apart():
    instance = instance_of()
    found = Scorer(["hits_in_text"]).score([(instance, [], "not the Danube"), (instance, [], "no idea")])
    assert [each.values["hits_in_text"] for each in found] == [1, 0]


def test_an_id_or_alias_counts_as_its_label_once():
    graph = {
        "edges": [("Q1", "r", "Q2")],
        "labels": {"Q1": "Danube", "Q2": "Vienna"},
        "aliases": {"Danube": ("Donau",)},
    }
    assert scores(["Q1", "Donau", "danube"], ["Danube"], **graph)["exact_f1"] == 1
    assert scores(["Q2"], ["Danube"], **graph)["exact_f1"] == 0


@pytest.mark.parametrize(
    ("predicted", "gold"),
    [
        ("Henry VII", "Henry VIII"),
        ("North Korea", "South Korea"),
        ("Rocky", "Rocky 2"),
        ("007", "7"),
        ("C#", "C"),
        ("Vienna", "Danube"),
    ],
)
def test_no_judge_can_accept_another_number_symbol_or_node(predicted, gold):
    assert scores([predicted], [gold], AlwaysJudge)["semantic_f1"] == 0


def test_semantic_matching_is_one_to_one():
    assert scores(["Donau", "Duna"], ["Danube"], AlwaysJudge)["semantic_f1"] == pytest.approx(2 / 3)


names = st.sampled_from(["a", "A", "á", "b", "b.", "1", "1.0", "c c", "c_c", "?"]) | st.text(max_size=4)


@given(st.lists(names, max_size=5), st.lists(names, max_size=4))
def test_scores_are_bounded_and_semantic_is_never_below_exact(predicted, gold):
    found = scores(predicted, ["z", *gold], AlwaysJudge)
    assert all(0 <= value <= 1 for value in found.values())
    assert found["semantic_f1"] >= found["exact_f1"]
