"""The default models, on prose of our own making."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, UNREADABLE
from missdiag_core.scoring.replies import ReplyReader, read_prose
from missdiag_core.scoring.replies.spans import Span
from precompute.engine.prose_reader import ProseReader

NAMES = "Norway;Oslo;Bergen;Tromsø;Sweden;Guinea;Kara;Togo;Lomé;Ghana;Ana Holm;Leif Holm;Arendal;Grimstad;Lillesand"
NAMES += ";York;New York;日本;东京"
NAMES += ";Coast Ferry;pneumonia;I Don't Know;Bosnia and Herzegovina;澜国;岩国;安沙港;夜潮;林波;周明"
CAPITAL, TWO_HOPS = "What is the capital of Norway?", "What is the capital of the country that Kara is in?"
DIED, STOPS = "Where did Ana Holm die?", "Where does the Coast Ferry stop?"
LARGER = "Which is larger, Oslo or Bergen?"
PORTS = ["Arendal", "Grimstad", "Lillesand"]

CASES = [
    (CAPITAL, "It's Oslo, not Bergen.", ["Oslo"]),
    (CAPITAL, "Not Bergen. It's Oslo.", ["Oslo"]),
    (CAPITAL, "Bergen is not the capital. Oslo is.", ["Oslo"]),
    (CAPITAL, "Unlike Bergen, Oslo is the capital.", ["Oslo"]),
    (CAPITAL, "Oslo is the capital of Norway, which borders Sweden.", ["Oslo"]),
    (CAPITAL, "Bergen is on the coast. Tromsø is in the north. Therefore, the capital is Oslo.", ["Oslo"]),
    (CAPITAL, "The capital is Bergen. Actually, wait, the capital is Oslo.", ["Oslo"]),
    (CAPITAL, "Both Oslo and Bergen have been the capital of Norway.", ["Oslo", "Bergen"]),
    (
        CAPITAL,
        "1. **Identify the country**: Norway\n2. **Find the cities**: Bergen\n\nThe capital is **Oslo**.",
        ["Oslo"],
    ),
    (CAPITAL, "Oslo serves as the capital of Norway", ["Oslo"]),
    (CAPITAL, "The capital of **Norway** is **Oslo**, which is larger than Bergen.", ["Oslo"]),
    (CAPITAL, "The capital of the neighbour of Sweden is Oslo.", ["Oslo"]),
    (CAPITAL, "The capital is Oslo.\n\nNote that Bergen once was.", ["Oslo"]),
    (CAPITAL, "Oslo is the capital of Norway. It is not far from Sweden.", ["Oslo"]),
    (CAPITAL, "The capital of Norway is Oslo. While Bergen is also a city, it is not the capital.", ["Oslo"]),
    (CAPITAL, "It is **Oslo**.\n\nHere's why:\n- **Bergen** is a port\n- **Tromsø** is in the north", ["Oslo"]),
    ("Which city is the capital of Norway?", "One is Oslo and the other is Bergen.", ["Oslo", "Bergen"]),
    (CAPITAL, "The cities are Oslo, Bergen, and Riga.", ["Oslo", "Bergen", "Riga"]),
    (CAPITAL, "The capital of Norway is Riga.", ["Riga"]),
    (CAPITAL, "I believe that it is **Riga**, near Bergen.", ["Riga"]),
    (CAPITAL, "It lies in New York.", ["New York"]),
    (CAPITAL, "It lies in Guinea-Bissau.", ["Guinea-Bissau"]),
    (CAPITAL, "It lies in Tromso.", ["Tromso"]),
    (LARGER, "The larger is Oslo, ahead of Bergen.", ["Oslo"]),
    # What the reply says, and not what is true.
    (CAPITAL, "The capital of Norway is Bergen, which is smaller than Oslo.", ["Bergen"]),
    (CAPITAL, "Riga is the capital of Norway.", ["Riga"]),
    (LARGER, "Oslo is larger than Bergen.", ["Oslo"]),
    (LARGER, "Bergen is larger than Oslo.", ["Bergen"]),
    (LARGER, "Bergen has 400 residents while Oslo has 900, so Oslo is bigger.", ["Oslo"]),
    # The subject, and steps on the way, are no answers.
    (DIED, "Ana Holm, a pilot and author, died in Arendal, after a long illness.", ["Arendal"]),
    (DIED, "She was born in Grimstad and died in Arendal.", ["Arendal"]),
    (DIED, "She died in Arendal and was buried in Grimstad.", ["Arendal"]),
    ("What did Ana Holm die of?", "Ana Holm (1869-1954) was a pilot who died of pneumonia.", ["pneumonia"]),
    (TWO_HOPS, "Kara is in Togo. The capital of Togo is Lomé.", ["Lomé"]),
    (TWO_HOPS, "Kara is a city in Togo. Its capital is Lomé. Togo borders Ghana.", ["Lomé"]),
    (TWO_HOPS, "The country that Kara is in is Togo. The capital of Togo is Lomé.", ["Lomé"]),
    (
        "A country borders Ghana. What is its capital?",
        "The one that borders Ghana is Togo. Togo's capital is Lomé.",
        ["Lomé"],
    ),
    (
        "What is the capital of the country that borders Ghana?",
        "The capital of Ghana is Accra. Togo borders it. Togo's capital is Lomé.",
        ["Lomé"],
    ),
    # Whole names and whole lists.
    (DIED, "She died in Papua New Guinea.", ["Papua New Guinea"]),
    (DIED, "She died in Bosnia and Herzegovina.", ["Bosnia and Herzegovina"]),
    (DIED, "She died in Arendal, Agder, on a Monday.", ["Arendal"]),
    ("Which song did Ana Holm write?", "She wrote the song I Don't Know in her youth.", ["I Don't Know"]),
    (STOPS, "It serves several ports, including Arendal, Grimstad, and Riga.", [*PORTS[:2], "Riga"]),
    (STOPS, "It calls at Arendal [Data: Entities (3, 7); Relationships (12)] every day.", PORTS[:1]),
    (STOPS, "It stops at not only Arendal but also Grimstad and Lillesand.", PORTS),
    (STOPS, "Arendal (a town), Grimstad (a village) and Lillesand (a port) are its stops.", PORTS),
    (DIED, "She died in Lomé, Togo, on a Monday.", ["Lomé"]),
    # A list need not be the answer.
    (DIED, "Ana Holm died in Arendal.\n\nWould you like to know more about:\n- Leif Holm\n- Grimstad", ["Arendal"]),
    (DIED, "Sadly, that isn't in my sources. You could try:\n1. Wikipedia\n2. LinkedIn", ABSTAINED),
    (LARGER, "- Oslo: 900\n- Bergen: 400\n\n**Oslo** is the larger.", ["Oslo"]),
    ("How many stops has the Coast Ferry?", "It has 3 stops: Arendal, Grimstad and Lillesand.", ["3"]),
    ("How many stops has the Coast Ferry?", "It has **3** stops:\n\n1. Arendal\n2. Grimstad\n3. Lillesand", ["3"]),
    # Caveats.
    (CAPITAL, "Not in the facts. From memory, it is Oslo.", ["Oslo"]),
    (CAPITAL, "The facts only mention Bergen and do not name a capital. However, Oslo is the capital.", ["Oslo"]),
    (TWO_HOPS, "Kara is in Togo. The capital of Togo is Lomé, which is not mentioned in the facts.", ["Lomé"]),
    (TWO_HOPS, "The capital of Togo is Lomé, which is not in the facts. Kara lies far from the capital.", ["Lomé"]),
    (DIED, "She died in Arendal, but the date is not given.", ["Arendal"]),
    (CAPITAL, "The facts do not say, but from my own knowledge it is Oslo.", ["Oslo"]),
    (CAPITAL, "It is Oslo, although the facts do not state this.", ["Oslo"]),
    (CAPITAL, "I can't be certain, but I believe it's Riga.", ["Riga"]),
    (STOPS, "I have no access to live timetables. However, the ferry stops at Arendal, Grimstad and Lillesand.", PORTS),
    (DIED, "She passed away in Arendal. The date is unknown.", ["Arendal"]),
    (
        STOPS,
        "As an AI, I do not have personal preferences. Many like Arendal and Grimstad, two of its stops.",
        PORTS[:2],
    ),
    (
        "Which country borders Ghana?",
        "None of the listed countries do. Togo is the country that borders Ghana.",
        ["Togo"],
    ),
    # Refusals.
    (CAPITAL, "**Unknown**\n\nThe facts are about Bergen.", ABSTAINED),
    (DIED, "As an AI language model, I do not have access to that.", ABSTAINED),
    (DIED, "I do not have real-time information. Please check a reliable source.", ABSTAINED),
    (CAPITAL, "The facts mention Bergen and Tromsø, but do not give the capital.", ABSTAINED),
    (CAPITAL, "The facts do not name a capital. They only mention Bergen.", ABSTAINED),
    (CAPITAL, "The graph is silent on this point.", ABSTAINED),
    (CAPITAL, "Error: unable to produce an answer because the query failed.", ABSTAINED),
    (DIED, "Ana Holm was born in Grimstad. Her place of death is not listed.", ABSTAINED),
    (TWO_HOPS, "Kara is located in Togo. However, the capital of Togo is not mentioned in the facts.", ABSTAINED),
    (LARGER, "Oslo has 900 people, but the population of Bergen is missing, so I cannot compare them.", ABSTAINED),
    (CAPITAL, "That is a hard one to call.", UNREADABLE),
    ("Where was Ana Holm's brother born?", "Her brother is Leif Holm, but his birthplace is not given.", ABSTAINED),
    # Other languages.
    ("日本的首都是哪里？", "首都は**东京**です。", ["东京"]),
    ("日本的首都是哪里？", "根据事实，无法确定。", ABSTAINED),
    ("《夜潮》的导演出生在哪里？", "《夜潮》的导演是周明，他出生在安沙港。", ["安沙港"]),
    ("《夜潮》的导演出生在哪里？", "《夜潮》的导演是周明，但资料没有提供他的出生地。", ABSTAINED),
    ("Wo starb Ana Holm?", "Ana Holm starb bei Leif Holm in Arendal.", UNREADABLE),
    ("澜国和哪个国家接壤？", "澜国与岩国接壤。", ["岩国"]),
    ("《夜潮》的主演是谁？", "《夜潮》由周明执导，林波主演。", ["林波"]),
    ("澜国的首都是哪里？", "我无法获取最新信息，但据我所知，澜国的首都是安沙港。", ["安沙港"]),
    ("澜国的首都是哪里？", "澜国的首都是北原市。", ["北原市"]),
    ("《夜潮》的导演是谁？", "查不到相关记录。", ABSTAINED),
    ("安沙港和岩国哪个更大？", "安沙港比岩国更大。", UNREADABLE),
    ("Was ist die Hauptstadt von Norwegen?", "Die Hauptstadt von Norwegen ist Oslo.", ["Oslo"]),
    ("¿Cuál es la capital de Noruega?", "Lo siento, no tengo esa información.", ABSTAINED),
]


def by_rule(question, text, cut_off=False):
    return ReplyReader(question, lambda: NAMES.split(";")).read(text, cut_off)


def outcome(reading):
    return reading.answers if reading.state == ANSWERED else reading.state


@pytest.fixture(scope="module")
def together():
    readings = ProseReader.named().read([by_rule(question, text) for question, text, _ in CASES])
    return {case[:2]: reading for case, reading in zip(CASES, readings, strict=True)}


@pytest.mark.parametrize(("question", "text", "expected"), CASES)
def test_prose_is_read_as_it_is_meant(together, question, text, expected):
    assert outcome(together[question, text]) == expected


def test_a_reply_is_read_alike_alone_and_in_a_batch(together):
    for question, text, _ in CASES[::6]:
        assert ProseReader.named().read([by_rule(question, text)]) == [together[question, text]]


def test_the_end_of_a_long_reply_is_read_and_so_is_a_long_question():
    text = "There is much to weigh here, as ever. " * 90 + "Ana Holm died in Arendal."
    assert outcome(*ProseReader.named().read([by_rule("Think hard. " * 300 + DIED, text)])) == ["Arendal"]


def test_prose_that_was_cut_off_counts_only_if_it_has_answered():
    texts = ["Ana Holm did die in Arendal, in May. She was", "Let me find where Ana Holm did die. First, she"]
    readings = ProseReader.named().read([by_rule(DIED, text, cut_off=True) for text in texts])
    assert list(map(outcome, readings)) == [["Arendal"], CUT_OFF]


PIECES = [*NAMES.split(";"), *',.()*"\n ，。', " and ", " is ", " died in ", " not ", "including ", " Jr.", "the "]
PIECES += [". ", "capital ", ", which is not given. "]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join), st.integers(0, 99), st.integers(1, 99))
def test_wherever_a_model_points_an_answer_is_a_piece_of_the_reply(text, start, length):
    def locate(passages):
        sizes = (len(passage.text) for passage in passages)
        return [[Span(start % size, min(size, start % size + length))] for size in sizes]

    if (reading := by_rule((DIED, TWO_HOPS)[start % 2], text)).prose:
        assert all(name.strip() and name in text for name in read_prose([reading], locate)[0].answers)
