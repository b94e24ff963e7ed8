"""The reader's rules, on replies of our own making. Prose that takes a model is in precompute/reading."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, UNREADABLE
from missdiag_core.scoring.replies import Reading, ReplyReader, without_reasoning
from missdiag_core.scoring.replies.reasoning import TAGS
from tests.support.data import instance_of

PROSE = "left for a model"
QUESTION = "Which city is the capital of Norway?"
NODES = [
    "Oslo",
    "Bergen",
    "Tromsø",
    "Guinea",
    "York",
    "New York",
    "Portland, Maine",
    "Bosnia and Herzegovina",
    "Sweden",
]


def reader_of(nodes=NODES, question=QUESTION, answers=("Oslo",), **fields):
    edges = [("Norway", "near", node) for node in nodes]
    return ReplyReader.of(instance_of(edges, question, answers, **fields))


def read(text, cut_off=False, **instance):
    reading = reader_of(**instance).read(text, cut_off)
    return PROSE if reading.prose else reading.answers if reading.state == ANSWERED else reading.state


@pytest.mark.parametrize(
    "reply",
    [
        # markup
        "Oslo.",
        "**Oslo**",
        "***Oslo***.",
        "__Oslo__",
        '"Oslo"',
        "`Oslo`",
        "[Oslo]",
        "# Oslo",
        "> Oslo",
        "```text\nOslo\n```",
        "Oslo<|im_end|>",
        "Oslo [Data: Entities (3); Relationships (12, +more)]",
        "The capital is Oslo [1][2].",
        "$\\boxed{\\text{Oslo}}$",
        "Bergen is too small. <answer>Oslo</answer>",
        "So, Oslo.",
        "\x1b[32mOslo\x1b[0m\x00",
        "The\xa0answer\xa0is\u202f**Oslo**.",
        # data
        '["Oslo"]',
        "['Oslo']",
        '{"capital": "Oslo"}',
        '[{"label": "Oslo", "why": "not Bergen"}]',
        'Here it is:\n```json\n{"reason": "not Bergen", "answers": ["Oslo"]}\n```\nAnything else?',
        '{"A": {"Sufficient": "Yes", "Answer": "Oslo"}, "R": "Bergen is not."}',
        '{"answer": "The capital is Oslo."}',
        # marks
        "Answer: **Oslo**",
        "**Answer:** Oslo",
        "**Answer**: Oslo",
        "**Answer: Oslo**",
        "**Final Answer**\n\nOslo",
        "## Answer\nOslo\n## Explanation\nBergen is smaller.",
        "Answer (one name): Oslo",
        "Answer: Oslo, because Bergen is smaller.",
        "Answer: Oslo. Bergen is smaller.",
        "Answer: The capital of Norway is Oslo.\nReason: Bergen is smaller.",
        "Answer: Bergen\nWait, that is wrong.\nAnswer: Oslo",
        "Answer: Oslo\n\nQuestion: And its second city?\nAnswer: Bergen",
        "Oslo\nQuestion: And its second city?\nAnswer: Bergen",
        "Possible answers:\n- Bergen\n- Oslo\n\nThe correct answer is Oslo.",
        "One may think that the answer is Bergen, but the answer is Oslo.",
        "The answer is most likely Oslo, as it is larger than Bergen.",
        "The answer is Oslo. This answer is supported by the fact on Bergen.",
        "Oslo\n\nThe answer is based on the first fact.",
        'The answer to the question "Which city is the capital of Norway?" is:\n\nOslo\n\nPaths:\n1. Norway -> Bergen',
        "{Yes}. Bergen is out, so it is {Oslo}.",
        "It is {Oslo\r}.",
        "Yes. Answer: Oslo",
        "Yes, and the answer is: Answer: Oslo",
        "答案：Oslo",
        # layout
        "Sure!\n\nOslo\n\nHope this helps!",
        "Yes, Oslo.",
        "Oslo, Norway",
        "Oslo (my own knowledge; not in the facts)",
        "Oslo - the seat of government",
        "Oslo, the largest city",
        "Oslo\nNote: Bergen once was.",
        "Capital: Oslo",
        "The facts name two cities, Bergen among them.\n\nOslo",
        "Facts:\n- Norway near Bergen\n- Norway near Oslo\n\nOslo",
        "1. Norway has Bergen.\n2. It also has Oslo.\n\nSo the answer is Oslo.",
        "Cities:\n- Bergen\n- Oslo\n\nOf these, the capital is **Oslo**.",
        "| Country | Capital |\n|---|---|\n| Norway | Oslo |",
        "| Largest port | Capital |\n|---|---|\n| Bergen | Oslo |",
        # prose
        "The capital of Norway is Oslo.",
        "Oslo is Norway's capital.",
        "The capital of **Norway** is Oslo.",
        "**Capital of Norway**\n\nOslo",
        "Going over the question\n\nThe capital of Norway is Oslo.",
        "Explanation: Bergen is small.\nOslo",
    ],
)
def test_one_answer_however_it_is_dressed(reply):
    assert read(reply) == ["Oslo"]


@pytest.mark.parametrize(
    "reply",
    [
        "Oslo | Bergen",
        "**Oslo** | **Bergen**",
        "**Oslo**, **Bergen**",
        "**Oslo | Bergen**",
        "Oslo; Bergen.",
        "Oslo, Bergen",
        "Oslo,Bergen",
        "[Oslo, Bergen]",
        "Oslo\nBergen\nOslo",
        "Oslo (east) and Bergen (west)",
        "ans: Oslo\nans: Bergen",
        "\\boxed{Oslo} and \\boxed{Bergen}",
        "From the graph, the answers are Oslo and Bergen.",
        "1. **Oslo**: Seat Of Government\n   - larger than Tromsø\n\n2. **Bergen** - it once was\n\nTromsø never was.",
        "The possible answers are:\n\n* Oslo\n* Bergen\n\nTherefore, the answer is that either may be, unlike Tromsø.",
        "The possible answers are:\n1. Oslo\n2. Bergen\n\nNote: the answers are only as good as the facts on Tromsø.",
        "Oslo / Bergen",
        "**East**\n- Oslo\n\n**West**\n- Bergen\n\n**Notes**\n- Sweden",
        "<answer-list>\nOslo\nBergen\n</answer-list>",
        "There are two:  1. Oslo (east) 2. Bergen (west)  Tromsø never was one.",
        "There are two: - Oslo - Bergen",
        "A. Oslo\nB. Bergen",
        "1. Visit Oslo: it is large\n2. Bergen to the west",
        "1. Oslo\n2. Bergen\n\nSo the answer is any of the above.",
        "- Oslo\n- Bergen\n- Sweden (but this is not valid)",
        "The possible answers are:\n1. The capital is Oslo.\n2. The capital is Bergen.",
        "Oslo and Bergen are the capitals.",
    ],
)
def test_two_answers_in_their_order(reply):
    assert read(reply) == ["Oslo", "Bergen"]


@pytest.mark.parametrize(
    ("reply", "answers"),
    [
        ("Riga", ["Riga"]),
        ("sea shanty", ["sea shanty"]),
        ("Answer: Riga (from memory)", ["Riga"]),
        ("The answer is edge contraction.", ["edge contraction"]),
        ("Oslo, Bergen, Riga", ["Oslo", "Bergen", "Riga"]),
        ("- Oslo\n- Bergen\n- All that we have", ["Oslo", "Bergen", "All that we have"]),
        ("Oslo and Riga", ["Oslo", "Riga"]),
        ("Salem, Oregon", ["Salem, Oregon"]),
        ("Antigua and Barbuda", ["Antigua and Barbuda"]),
        ("University of Oslo", ["University of Oslo"]),
        ("Star Wars: A New Hope", ["Star Wars: A New Hope"]),
        ("Mercury (planet)", ["Mercury (planet)"]),
        ("John F. Kennedy", ["John F. Kennedy"]),
        ("July 4, 1776", ["July 4, 1776"]),
        ("1,000", ["1,000"]),
        ("-5", ["-5"]),
        ('["Riga", 1969, 2.50]', ["Riga", "1969", "2.50"]),
        ("Portland, Maine, Bosnia and Herzegovina, and Oslo", ["Portland, Maine", "Bosnia and Herzegovina", "Oslo"]),
    ],
)
def test_names_stay_whole_and_need_not_be_in_the_graph(reply, answers):
    assert read(reply) == answers


ODD_NAMES = ["M*A*S*H", "*NSYNC", "a|b", "Alien: Resurrection", "Mercury (planet)", "[REC]", "C++", "Washington, D.C."]
ODD_NAMES += [
    "Yes, Minister",
    "I Don't Know",
    "None",
    "No",
    "Unknown",
    "1. FC Köln",
    "The Answer Is Love",
    "東京",
    "!!!",
]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("form", ["{}", "Answer: {}", "**{}**", "- {}", '["{}"]', "{} (a guess)", "{} | Oslo"])
def test_a_known_name_is_never_taken_apart(name, form):
    assert read(form.format(name), nodes=[*ODD_NAMES, "Oslo", "C", "Alien"]) == [name, "Oslo"][: 1 + ("|" in form)]


def test_common_words_in_prose_are_not_the_nodes_so_called():
    nodes = ["No", "None", "It", "ALL", "A", "C", "3", "Oslo"]
    text = "No doubt. It is all in Oslo, a city of 3.5 parts that uses C++ and the code ALL."
    ((passage,),) = reader_of(nodes).read(text).prose.parts
    assert [passage.text[slice(*name)] for name in passage.names] == ["Oslo", "ALL"]
    assert read("None of the facts say.", nodes=nodes) == ABSTAINED


@pytest.mark.parametrize(
    ("reply", "answers"),
    [
        ("日本的首都是东京。", ["东京"]),
        ("答案是：东京、京都", ["东京", "京都"]),
        ("东京大学", ["东京大学"]),
    ],
)
def test_text_without_spaces(reply, answers):
    assert read(reply, nodes=["日本", "东京", "京都"], question="日本的首都是哪里？") == answers


@pytest.mark.parametrize(
    "reply", ["No", "**No**, it is Oslo.", "Answer: No. Oslo is.", "No\n\nIt is Oslo.", "{No}", "No it is not."]
)
def test_yes_or_no_answers_a_question_that_asks_for_it(reply):
    assert read(reply, question="Is Bergen the capital of Norway?") == ["No"]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("Actually, no: it is Oslo.", ["no"]),
        ("No, I don't have any information on that.", ABSTAINED),
        ("That is right! Bergen holds it.", UNREADABLE),
        ("Bergen is indeed the capital, unlike Oslo.", UNREADABLE),
    ],
)
def test_prose_gives_a_yes_or_no_question_no_name(reply, outcome):
    assert read(reply, question="Is Bergen the capital of Norway?") == outcome


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("The first fact does not say. Let me look at the", CUT_OFF),
        ("Is it on the coast? Well, no, wait, the second fact", CUT_OFF),
        ("No, because the", ["No"]),
    ],
)
def test_reasoning_that_was_cut_off_gives_no_verdict(reply, outcome):
    assert read(reply, cut_off=True, question="Is Bergen the capital of Norway?") == outcome


def test_a_step_on_the_way_is_no_answer_of_a_reply_that_was_cut_off():
    question = "What is the capital of the country that Bergen is in?"
    assert read("The country that Bergen is in is Norway. The capital of", cut_off=True, question=question) == CUT_OFF


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (QUESTION, "Bergen, a port, lost that role to Oslo."),
        (QUESTION, "Bergen (a port) lost that role to Oslo."),
        (QUESTION, "Bergen is nice."),
        (QUESTION, "Error: the query timed out"),
        (QUESTION, "The capital of Norway is not Bergen."),
        (QUESTION, "Is the capital of Norway Bergen?"),
        (QUESTION, "I cannot check that today. Still, try Oslo."),
        ("Which is larger, Oslo or Bergen?", "Oslo is larger than Bergen."),
        ("What do Norwegians speak?", "Norwegians speak Norwegian."),
        ("What is the language of Oslo?", "The language of Sweden is Oslo."),
        ("挪威的首都是哪里？", "挪威定都于奥斯陆。"),
    ],
)
def test_prose_that_is_not_plain_is_never_guessed(question, reply):
    reading = reader_of(question=question).read(reply)
    assert (reading.answers, reading.state, bool(reading.prose)) == ([], UNREADABLE, True)


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Which is larger, Oslo or Bergen?", "Bergen is smaller than Oslo."),
        ("Which was founded first, Oslo or Bergen?", "Bergen was founded after Oslo."),
        ("Which is younger, Oslo or Bergen?", "Bergen is much older than Oslo, by a century."),
    ],
)
def test_a_comparison_may_be_put_the_other_way_round(question, reply):
    assert read(reply, question=question) == ["Oslo"]


@pytest.mark.parametrize(
    "reply",
    [
        "unknown",
        "None.",
        "n/a",
        "[]",
        '{"answer": null}',
        "Answer: Not mentioned",
        "The answer is not in the facts.",
        "I’m sorry, I don’t know.",
        "The capital of Norway cannot be determined from these facts.",
        "There is no information about the capital of Norway.",
        "Insufficient information",
        "Empty Response",
    ],
)
def test_declining(reply):
    assert read(reply) == ABSTAINED


@pytest.mark.parametrize("reply", ["", " \n", "...", "Hmm"])
def test_unreadable(reply):
    assert read(reply) == UNREADABLE


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("", CUT_OFF),
        ("Answer:", CUT_OFF),
        ("The answer is Os", CUT_OFF),
        ("Let me go through the facts. Bergen is a city of Norway. Next, we", CUT_OFF),
        ("The facts do not say. However, from my own", CUT_OFF),
        ("Let me list the candidates:\n- Bergen\n- Oslo\nNow", CUT_OFF),
        ('{"answers": ["Os', CUT_OFF),
        ('{"answers": ["Oslo", "Ber', ["Oslo"]),
        ("Oslo | Ber", ["Oslo"]),
        ("- Oslo\n- Riga\n- Ber", ["Oslo", "Riga"]),
        ("Oslo | Oslo | Oslo | Oslo", ["Oslo"]),
        ("Answer: Riga\nExplanation: it is the", ["Riga"]),
        ("The capital city of Norway is Oslo. Unlike Bergen, it", ["Oslo"]),
        ("the city of " * 20, UNREADABLE),
    ],
)
def test_a_reply_that_was_cut_off_counts_only_after_an_answer(reply, outcome):
    assert read(reply, cut_off=True) == outcome


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        *TAGS.items(),
        ("<Thinking>", "</Thinking>"),
        ("<reasoning>", "</reasoning>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
    ],
)
def test_reasoning_is_dropped_however_it_is_marked(opening, closing):
    thought = "Maybe this. Answer: Bergen\n"
    assert without_reasoning(f"{opening}{thought}{closing}\nOslo") == "Oslo"
    assert without_reasoning(f"{thought}{closing}Oslo") == "Oslo"
    assert read(opening + thought) == CUT_OFF
    assert read(opening + thought + closing) == UNREADABLE


def test_aliases_are_known_for_nodes_and_nothing_marks_gold():
    prose = "The capital is Christiania."
    aliases = {"Oslo": ("Christiania",), "Lost City": ("Atlantis",)}
    assert read(prose, answers=["Oslo", "Lost City"], aliases=aliases) == ["Christiania"]
    assert read("The capital is Atlantis.", answers=["Atlantis"]) == PROSE
    labelled = {
        "nodes": ["Q1", "Q2"],
        "labels": {"Q1": "Oslo", "Q2": "Bergen"},
        "aliases": {"Oslo": ("Q1", "Oslo (Q1)")},
    }
    assert read("The capital is Q1.", **labelled) == PROSE


def test_names_are_listed_only_once_a_reply_is_read():
    listed = []
    reader = ReplyReader(QUESTION, lambda: listed.append(1) or NODES)
    assert not listed
    assert reader.read("Oslo") == reader.read("It is Oslo.") == Reading(["Oslo"], ANSWERED)
    assert listed == [1]


PIECES = [
    *NODES,
    *ODD_NAMES,
    *"{}[]()\"'|;:,.*`\n\t ",
    "Answer:",
    " is ",
    "- ",
    "1. ",
    "<think>",
    "</think>",
    "\\boxed{",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text(), st.booleans())
def test_any_text_is_read_and_gold_makes_no_difference(text, cut_off):
    reading = reader_of().read(text, cut_off)
    assert (reading.state == ANSWERED) == bool(reading.answers)
    assert all(name.strip() for name in reading.answers)
    assert reader_of(answers=["Bergen", "None"]).read(text, cut_off) == reading


def test_a_numbered_list_may_stand_on_one_line():
    assert read("1) Oslo 2) Bergen") == read("Answer: 1. Oslo, 2. Bergen") == ["Oslo", "Bergen"]
    assert read("1. FC Oslo 2. Team", nodes=["1. FC Oslo 2. Team"]) == ["1. FC Oslo 2. Team"]
