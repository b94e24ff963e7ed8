"""The parts of the Instance page that need no browser."""

import re
from dataclasses import replace

import pytest

from missdiag_core.answers import Answer, Step, Trace
from missdiag_core.dashboard.traces import cost_of, options_of, result_of, trace_html
from missdiag_core.findings.slices import parse_cuts
from missdiag_core.store.reader import Exchange
from missdiag_core.viewer.case import Case
from tests.support.studies import view_of


@pytest.mark.parametrize(
    ("text", "cuts"),
    [
        ("1,000", (1000,)),
        ("500, 1,500, 20,000", (500, 1500, 20000)),
        ("1,000 2,000", (1000, 2000)),
        ("4,7", (4, 7)),
        ("4, 7,", (4, 7)),
        ("100, 200", (100, 200)),
        ("-1.5 1e+06", (-1.5, 1e6)),
        ("", ()),
        *((text, None) for text in ("100,200", "1,000,5", "1,5 2,5", "0,05", "four", "nan")),
    ],
)
def test_cuts_are_read_in_one_way_or_refused(text, cuts):
    assert parse_cuts(text) == cuts


def exchange(prompt="", text="", scores=()):
    return Exchange(prompt, text, False, scores, "")


def test_calls_are_counted_and_not_steps():
    assert cost_of(Trace([Step("enough?", ["a", "b"], "Lima", [])])).startswith("2 calls in 1 step;")


@pytest.mark.parametrize(
    ("name", "stored", "reply", "shown"),
    [
        ("enough?", "(nothing)", "{No}. More is needed.", "No"),
        ("enough?", "(nothing)", "Yes.", "Yes, but with no answer"),
        ("enough?", "no", "No", "No"),
        ("go back?", "(False, 'It is known.')", "", "No. It is known."),
        ("pick relations", "(nothing)", "No.", "No"),
        ("pick relations", "(nothing)", "None of these", "none"),
        ("answer", "(True, false", "", "(True, false"),
    ],
)
def test_a_verdict_is_shown_as_one_however_it_was_stored(name, stored, reply, shown):
    assert result_of(Step(name, ["a"], stored, []), [exchange(text=reply)]) == shown


@pytest.mark.parametrize(
    ("stored", "prompt", "names"),
    [
        (["a", "b"], "", ["a", "b"]),
        ([], "Which?\nOPTIONS:\n- capital\n- city in", ["capital", "city in"]),
        ([], "Options:\n- capital\n- city in<|im_end|>\n<|im_start|>assistant\n", ["capital", "city in"]),
        ([], "Is it enough? yes or no", ["yes", "no"]),
        ([], "Yes or no?\nOptions:\n- two\nlines\n- b", [f"option {n} (name not stored)" for n in (1, 2)]),
    ],
)
def test_options_are_named_and_never_guessed(stored, prompt, names):
    assert options_of(Step("pick", ["a"], "", [], options=stored), exchange(prompt, scores=[-1, -2])) == names


def test_every_gold_node_is_in_the_list_of_probabilities(swept):
    case = Case.of(view_of(swept), "dev-0001")
    case = replace(case, instance=replace(case.instance, answer_nodes=("n30", "n70")))
    case.answers["hub", "complete"] = Answer([], Trace(probabilities={f"n{n}": 0.02 for n in range(1, 51)}))
    text = " ".join(re.sub("<[^>]*>", " ", trace_html(case, "hub", "complete")).split())
    assert "n10 10 0.020 ★ n30 30 0.020 ★ n70 none" in text
    assert "not among the 50 nodes whose probability is stored" in text


def test_a_long_text_is_folded_to_its_ends_and_stays_text(swept):
    case = Case.of(view_of(swept), "dev-0001")
    case.answers["hub", "complete"] = Answer([], text="\n".join(f"<b>fact {n}" for n in range(500)))
    whole, _, folded = trace_html(case, "hub", "complete").partition("</details>")
    assert (whole.count("&lt;b&gt;fact"), folded.count("&lt;b&gt;fact")) == (500, 12)
    assert "fact 499" in folded
