"""Aliases and values, in alignment and in semantic matching."""

from dataclasses import replace

import pytest

from missdiag_core.protocol.build import Background, build_instance
from missdiag_core.protocol.instance import Row
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.settings import Settings
from precompute.contract import Request
from precompute.systems.controls import Oracle
from tests.support.data import conditions_of, without


class Judge:
    settings = {}

    def __init__(self, accepts=lambda pair: False):
        self.accepts, self.asked = accepts, []

    def equivalent(self, pairs):
        self.asked += pairs
        return list(map(self.accepts, pairs))


def ferry(answers, *tails, **fields):
    edges = [("Ferry", f"r{number}", tail) for number, tail in enumerate([*tails, "Port Ash"])]
    return Row("q", "What about the Ferry?", tuple(answers), tuple(edges), **fields)


def f1(row, predicted, judge=None):
    (scores,) = Scorer(["exact_f1", "semantic_f1"], judge or Judge()).score([(build_instance(row), predicted, None)])
    return scores.values["exact_f1"], scores.values["semantic_f1"]


@pytest.mark.parametrize(
    ("answer", "node"),
    [
        ("42", "+42"),
        ("1200", "1,200.0"),
        ("three", "3"),
        ("5 May 1980", "1980-5-5"),
        ("1975-11-30", "+1975-11-30T00:00:00Z"),
        ("1975", "1975-01-01T00:00:00Z"),
    ],
)
def test_an_answer_with_no_exact_node_aligns_by_value(answer, node):
    row = ferry([answer], node, "41", "1980-05-06")
    assert build_instance(row).answer_nodes == (node,)
    assert f1(row, [node]) == (0, 1)
    assert f1(row, ["41", "1980-05-06"], Judge(lambda pair: True)) == (0, 0)


def test_a_value_is_found_through_ids_and_aliases():
    row = ferry(["a dozen"], "Q7", labels={"Q7": "+12"}, aliases={"a dozen": ("12",)})
    assert build_instance(row).answer_nodes == ("Q7",)
    assert f1(row, ["Q7"]) == (0, 1)


@pytest.mark.parametrize(("answer", "node"), [("7", "007"), ("42", "-42"), ("1975", "1975-11-30"), ("false", "NO")])
def test_other_values_do_not_align(answer, node):
    assert build_instance(ferry([answer], node)).answer_nodes == ()


def test_an_exact_node_leaves_no_room_for_one_of_equal_value():
    row = ferry(["42"], "42", "+42")
    assert build_instance(row).answer_nodes == ("42",)
    assert f1(row, ["+42"]) == (0, 0)


def test_the_oracle_and_the_evidence_follow_the_alignment():
    instance = build_instance(ferry(["42"], "+42", "blue"))
    conditions = {condition.operator: condition for condition in conditions_of(instance, [0.3])}
    found = {
        name: (
            conditions[name].evidence,
            Oracle("", Settings()).look_up(Request(without(instance, conditions[name].version.removed))).answers,
        )
        for name in ("complete", "source_context", "answer_adjacent")
    }
    assert found == {
        "complete": ("intact", ["42"]),
        "source_context": ("peripheral", ["42"]),
        "answer_adjacent": ("answer_removed", []),
    }
    assert instance.digest != replace(instance, answer_nodes=()).digest


def test_context_does_not_bring_back_an_answer_that_was_found_by_value():
    def added(row):
        background = Background({"Ferry"})
        background.add([("Ferry", "seats", "42.0")], {})
        return len(build_instance(row, context=2, background=background).context)

    assert (added(ferry(["42"], "+42")), added(ferry(["42"], "42"))) == (0, 1)


@pytest.mark.parametrize(
    ("predicted", "answer", "score"), [("Yes.", "true", 1), ("no", "False", 1), ("true", "yes", 1), ("no", "true", 0)]
)
def test_yes_is_true(predicted, answer, score):
    assert f1(ferry([answer]), [predicted], Judge(lambda pair: True)) == (0, score)


def test_rules_and_the_judge_see_aliases():
    row, judge = ferry(["Munich"], "Munich", aliases={"Munich": ("München", "Minga")}), Judge()
    assert (f1(row, ["Munchen"], judge), judge.asked) == ((0, 1), [])
    assert f1(row, ["Minga town"], Judge(lambda pair: pair[1] == "Minga")) == (0, 1)
    assert f1(row, ["Munchen", "the Minga"]) == (0, pytest.approx(2 / 3))


def test_no_judge_turns_a_node_into_an_answer():
    assert f1(ferry(["Ash"], aliases={"Ash": ("Ashport",)}), ["Port Ash"], Judge(lambda pair: True)) == (0, 0)
