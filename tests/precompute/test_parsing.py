import pytest
from hypothesis import given
from hypothesis import strategies as st

from precompute.llm.parsing import parse_answers, parse_choices, parse_scores, parse_verdict

KNOWN = {"oslo", "lima", "trinidad and tobago", "a|b"}


@pytest.mark.parametrize(
    ("reply", "answers"),
    [
        ("Portland, Oregon", ["Portland, Oregon"]),
        ("Oslo, Lima", ["Oslo", "Lima"]),
        ("Oslo | Trinidad and Tobago", ["Oslo", "Trinidad and Tobago"]),
        ("a|b", ["a|b"]),
        ("{Yes} It follows that {Lima}", ["Lima"]),
        ("Let me think.\nAnswer: Oslo", ["Oslo"]),
        ('["Oslo", 1969]', ["Oslo", "1969"]),
        ("These are:\n- Oslo\n- Lima", ["Oslo", "Lima"]),
        ("<think>Lima?</think>Oslo", ["Oslo"]),
        ("unknown", []),
        ("", None),
    ],
)
def test_answers(reply, answers):
    assert parse_answers(reply, KNOWN) == answers


def test_a_name_that_was_cut_off_is_dropped():
    assert parse_answers("Oslo | Li", KNOWN, cut_off=True) == ["Oslo"]


def test_options_match_as_whole_labels_longest_first():
    options = ["country", "country of origin", "part (of)"]
    assert parse_choices("I pick Country of origin.", options) == ["country of origin"]
    assert parse_choices("countryside", options) is None
    assert parse_scores("{part (of) (Score: 0.7)}\ncountry = 3", options) == {"part (of)": 0.7, "country": 3}


@given(st.text('{}[]"|;:,\n 1a') | st.text())
def test_any_reply_is_read_or_counted_as_unreadable(reply):
    assert all(isinstance(answer, str) and answer for answer in parse_answers(reply, KNOWN) or [])
    assert set(parse_scores(reply, ["a"]) or ()) <= set(parse_choices(reply, ["a"]) or ())
    assert (parse_verdict(reply) or [False])[0] in (True, False)
