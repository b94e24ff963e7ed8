"""The replies that steer a pipeline."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missdiag_core.scoring.replies import ReplyReader
from precompute.llm.options import Options
from precompute.llm.parsing import parse_choices, parse_scores, parse_sufficiency, parse_verdict

RELATIONS = ["country", "country of origin", "instance of", "has part(s)", "winner (incoming)", "source"]
RELATIONS += ["owner", "owner (incoming)"]


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("I pick Country of origin.", ["country of origin"]),
        ("country_of_origin", ["country of origin"]),
        ("has part(s) | country", ["has part(s)", "country"]),
        ("- instance of\n- source", ["instance of", "source"]),
        ("['country', 'source']", ["country", "source"]),
        ("country, instance of", ["country", "instance of"]),
        ("winner", ["winner (incoming)"]),
        ("**Winner** [incoming]", ["winner (incoming)"]),
        ("country (incoming)", ["country"]),
        ("owner", ["owner"]),
        ("owner (incoming)", ["owner (incoming)"]),
        ("incoming owner", ["owner (incoming)"]),
        ("the country relation", ["country"]),
        ("Relation: source", ["source"]),
        ("Ann -> winner -> ?", ["winner (incoming)"]),
        ("source\n\nThe relation country would not help.", ["source"]),
        ("The country is not useful here.\nAnswer: source", ["source"]),
        ("The best relation is **source**, as country says little.", ["source"]),
        ("It is source, not country.", ["source"]),
        ("None. Neither country nor instance of helps.", []),
        ("**none**", []),
        ("[]", []),
        ("countryside", None),
        ("country of birth", None),
    ],
)
def test_choices(reply, chosen):
    assert parse_choices(reply, False, Options(RELATIONS)) == chosen


def test_options_that_look_like_something_else():
    assert parse_choices("None", False, Options(["None", "Some"])) == ["None"]
    assert parse_choices("rex", False, Options(["Rex", "rex"])) == ["rex"]
    assert parse_choices("1. 2\n2. 30", False, Options(["1", "2", "30"])) == ["2", "30"]


def test_a_choice_that_was_cut_off_in_its_reasoning_is_none():
    assert parse_choices("Let me think. The relation country tells us where", True, Options(RELATIONS)) is None
    assert parse_choices("country | instance", True, Options(RELATIONS)) == ["country"]


@pytest.mark.parametrize(
    "reply",
    [
        "country = 0.7\nwinner (incoming) = 0.3",
        "country = 0.7\nwinner = 0.3",
        "1. **country**: 0.7\n2. **winner**: .3",
        "country (0.7), winner (0.3)",
        "1. {country (Score: 0.7)}: better than source, 2 hops away\n2. {winner (Score: 0.3)}: less so",
        "1. country\n   Score: 0.7\n2. winner\n   Score: 0.3",
        "country - it tells where, so a score of 0.7\nwinner - score 0.3",
        "country: 70%\nwinner: 3/10",
        "0.7: country\n0.3: winner",
        '{"country": 0.7, "winner": 0.3}',
        '[{"relation": "country", "score": 0.7}, {"relation": "winner", "score": 0.3}]',
        "| Relation | Score |\n|---|---|\n| country | 0.7 |\n| winner (incoming) | 0.3 |",
    ],
)
def test_scores(reply):
    assert parse_scores(reply, False, Options(RELATIONS)) == {"country": 0.7, "winner (incoming)": 0.3}


def test_the_numbers_of_a_list_are_no_scores():
    assert parse_scores("1. country\n2. source", False, Options(RELATIONS)) == {"country": 1, "source": 1}


def test_scores_of_numbers_and_scores_with_no_names():
    assert parse_scores("1 = 0\n0 = 1\n5 = 0.5", False, Options(["0", "1", "5"])) == {"1": 0, "0": 1, "5": 0.5}
    assert parse_scores("0.2, 0.8", False, Options(["Ann", "Bob"])) == {"Ann": 0.2, "Bob": 0.8}
    assert parse_scores("0.2", False, Options(["Ann", "Bob"])) is None


def test_a_score_that_was_cut_off_is_dropped():
    assert parse_scores("Ann = 0.2\nBob = 0", True, Options(["Ann", "Bob"])) == {"Ann": 0.2}


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Yes", True),
        ("**No**, not yet.", False),
        ("Yes they are.", True),
        ("{Yes} So it is.", True),
        ("<think>Yes?</think>no", False),
        ("No doubt the facts name it.\n\nYes", True),
        ("Is a port named? No. Is a founder named? Yes.\nNo", False),
        ("The facts name the founder, so yes.", True),
        ("The founder is named. Verdict: Yes", True),
        ('{"Sufficient": "No", "Answer": "null"}', False),
        ("Yes\nAnswer: No", True),
        ("Norway", None),
        ("Yesterday", None),
        ("There is no telling.", None),
    ],
)
def test_verdicts(reply, verdict):
    assert (parse_verdict(reply) or [None])[0] is verdict


@pytest.mark.parametrize(
    ("reply", "enough"),
    [
        ("Answer: Oslo", True),
        ("Riga", True),
        ("The capital of Norway is Oslo.", True),
        ("The facts are sufficient.", True),
        ("The facts are not sufficient.", False),
        ("More information is needed.", False),
        ("No information on that is given.", False),
        ("Answer: unknown", False),
        ("The facts speak of Oslo.", None),
    ],
)
def test_sufficiency_with_no_verdict(reply, enough):
    reader = ReplyReader("What is the capital of Norway?", lambda: ["Norway", "Oslo"])
    assert (parse_sufficiency(reply, False, reader) or [None])[0] is enough


@given(st.text('{}[]"|;:,=.\n 1a') | st.text(), st.booleans())
def test_any_reply_is_read_or_counted_as_unreadable(reply, cut_off):
    options = Options(["a", "1"])
    assert set(parse_choices(reply, cut_off, options) or ()) <= {"a", "1"}
    assert set(parse_scores(reply, cut_off, options) or ()) <= {"a", "1"}
    assert (parse_verdict(reply, cut_off) or [False])[0] in (True, False)
