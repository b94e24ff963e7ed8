"""Reading a relation's name as an English sentence, with no model. A name that is unclear is not read."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from missdiag_core.generation import english
from missdiag_core.generation.english import ARTICLES, COPULAS, MODALS, PREPOSITIONS, can_be, verb_stem, words_of
from missdiag_core.protocol.descriptions import FAR, NEAR

PERSON, THING, NUMBER = "person", "thing", "number"
HEAD, TAIL = NEAR, FAR
"""A relation's sentences are written as for a step from its head."""

# The dictionary says what a word can be. These say what it usually is in the name of a relation.
_VERBS = words_of("""affect attack block bind border call contain cover depend drive extend feed follow fund hold host
    impact include increase influence know lead like live love make monitor need offer own play produce reduce report
    require result run serve share store study supply support target teach treat trigger use visit work""")
_NOUNS = words_of("""actor age architect author award brand category class code color colour date director effect factor
    father format friend group headquarters id keyword label language level location member mother name neighbor
    neighbour number part party people place position price rank role site size source spouse stage state status step
    tag team time title topic type value version writer year""")
_ACTIVE = words_of("""act appear arrive belong collaborate compete contribute die emerge fight graduate happen invest
    lead live move occur originate participate play result serve speak star study succeed travel work write""")
_FINISHED = words_of("""acquire author bear build compose convict create design develop direct discover educate
    establish film find found introduce invent kill launch nominate produce publish release report write""")
_NEEDING_MORE = words_of("associate belong covary depend interact localize participate relate")
_DESCRIBING = words_of("""affected allowed assigned associated known linked preferred recommended related required
    supported suggested""")
_MASS = words_of("access data equipment evidence feedback funding information music research software support traffic")
_PEOPLE = words_of("""actor advisor architect artist author boss brother ceo child coach colleague composer daughter
    director doctor employee engineer father friend human husband individual manager mayor mother parent patient person
    president sibling sister son spouse student teacher user wife writer""")
_CLASSES = words_of("""application city company condition continent country currency database department disease
    disorder drug film gene language medication movie organ organization pathway phenotype product project protein
    server service symptom team test""")
_SAID_OF_PEOPLE = re.compile(
    r"to (work (for|in)|report to|bear in|die in|live in|graduate|act in|marry)\b"
    r"|(.*(birth|death)|child|father|gender|mother|nationality|occupation|profession|spouse)$"
)
_SAID_OF_THINGS = words_of("""activate affect bind border cause check connect contain depend deploy detect downregulate
    encode express import include indicate inhibit interact prevent regulate require run store treat trigger
    upregulate""")
_VALUES = words_of("""age amount area characteristic comment cost count definition description diameter effect function
    height length nature note population price purpose score shape size summary value weight width""")
_CHANGING = words_of("affect decrease increase lower raise reduce regulate")
_MEASURES = words_of("activity expression level likelihood production rate risk")
_AS_VERBS = {
    **{"author": "written by", "competitor": "competes with", "creator": "created by", "developer": "developed by"},
    **{"employer": "works for", "founder": "founded by", "headquarters": "headquartered in", "location": "located in"},
    **{"manager": "managed by", "manufacturer": "manufactured by", "owner": "owned by", "prevention": "prevented by"},
    **{"publisher": "published by", "treatment": "treated with"},
}
"""Nouns that say what a verb says, which reads better from the tail: not "What has Bergen as its location?"."""
_SAME = {
    **dict.fromkeys(("birthplace", "birth place", "place of birth"), "to bear in"),
    **dict.fromkeys(("death place", "place of death"), "to die in"),
    **dict.fromkeys(("residence", "place of residence", "to reside in"), "to live in"),
    **dict.fromkeys(("to close to", "to next to"), "to near"),
    "to marry to": "spouse",
}
_CONVERSE = {
    "to employ": "to work for",
    "employee": "to work for",
    "to treat with": "to treat",
    "director": "to direct",
}
"""With `_SAME`, the meanings that are another in other words, so that a question on either has the answers of both."""
_SYMMETRIC = re.compile(
    r"(to )?(border|classmate|colleague|cousin|friend|near|neighbou?r|partner|relative|resemble|sibling|spouse|teammate"
    r"|twinned administrative body|(adjacent|equivalent|relate|similar) to"
    r"|different from|same as|share (a )?border with"
    r"|(associate|co-?occur|collaborate|comorbid|compete|connect|friends?|integrate|interact|partner|twin|work) with)"
)


@dataclass(frozen=True)
class Relation:
    sentences: tuple[str, ...]
    """Ways to state it, with the blanks `HEAD` and `TAIL`. One with a single blank asks for the other end."""
    meaning: str
    """The same for names that say the same, such as `has_part` and `part of`."""
    inverted: bool = False
    """Whether it states its `meaning` from the tail to the head."""
    symmetric: bool = False
    kinds: tuple[str, str] = ("", "")
    """What it tells of its head and of its tail: a noun such as `PERSON`, or only `THING`."""
    implies: str = ""
    """A wider meaning: what uses the database X also uses X."""
    is_value: bool = False
    """Whether its tail only describes its head, as a size does, so that no one would ask from there."""

    def reversed(self) -> "Relation":
        sentences = tuple(map(swapped, self.sentences))
        return replace(
            self, sentences=sentences, inverted=not self.inverted, kinds=(self.kinds[1], self.kinds[0]), is_value=False
        )


def swapped(sentence: str) -> str:
    return sentence.translate({ord(NEAR): FAR, ord(FAR): NEAR})


def read_relation(name: str, many: bool = False) -> Relation | None:
    """What a label says, be it `WORKS_AT` or `people.person.spouse`. `many`: a head often has several tails."""
    words = _split(name)
    if not words or not all(re.fullmatch(r"[a-z][a-z-]*", word) for word in words):
        return None
    if not (relation := _read(words, many)):
        return None
    meaning, inverted = relation.meaning, relation.inverted != (relation.meaning in _CONVERSE)
    meaning = _CONVERSE.get(meaning) or _SAME.get(meaning, meaning)
    if _SYMMETRIC.fullmatch(meaning) or words[-2:] in (["connected", "to"], ["linked", "to"]):
        return replace(relation, meaning=meaning.removeprefix("to "), symmetric=True)
    return replace(relation, meaning=meaning, inverted=inverted)


def quoted(name: str) -> Relation:
    return Relation((f"{HEAD} has the link “{name}” to {TAIL}",), f"“{name}”")


def kind_of(node_type: str) -> str:
    """The noun for a type of node in an export, such as `MedicalTest`. Some that LightRAG gives say little."""
    noun = english.singular(" ".join(_split(node_type.strip('"'))))
    if noun in ("", "unknown", "other", "entity", "node", "resource", "category"):
        return ""
    if english.head_noun(noun) in _PEOPLE:
        return PERSON
    noun = {"geo": "place", "gpe": "place", "loc": "place"}.get(noun, noun)
    is_vague = noun in ("concept", "content", "artifact", "method", "event", "object") or noun in _MASS
    return noun if _is_noun_phrase(noun.split()) and not is_vague else THING


def are_things(names: Collection[str]) -> bool:
    """Whether most end in a common noun, as "Billing Service" and "chest pain" do, and most people's names do not."""
    things = 0
    for name in names:
        *_, before, last = ["", "", *map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name))]
        may_be_surname = re.fullmatch(r"[A-Z][a-z]+[ _][A-Z][a-z]+", name) and not can_be(before, "NOUN", "ADJ", "VERB")
        things += can_be(last, "NOUN") and english.singular(last) not in _PEOPLE and not may_be_surname
    return len(names) >= 5 and things >= 0.6 * len(names)


def _read(words: list[str], many: bool) -> Relation | None:
    first, *rest = words
    if words in (["isa"], ["is", "a"], ["is", "an"]):
        return _verb(["is", "a", "kind", "of"])
    if first in ("has", "have") and rest and _is_noun_phrase(rest, is_known=False) and not english.is_past(rest[0]):
        return _noun(rest, many)
    if not rest and verb_stem(first) in _NEEDING_MORE:
        return None
    if first in COPULAS:
        return _state([word for word in rest if word not in ARTICLES], english.singular_verb(first))
    if first in MODALS or first in ("has", "have", "does"):
        return _verb([english.singular_verb(first), *rest]) if rest else None
    if first.endswith("ly") and can_be(first, "ADV") and rest and english.is_present(rest[0]):
        return _verb(words)
    if _is_verb(words):
        return _verb([english.singular_verb(first), *rest])
    if english.is_past(first) and not (first in _DESCRIBING and _is_noun_phrase(rest)):
        stem, is_followed = verb_stem(first), bool(rest) and rest[0] in PREPOSITIONS
        if not english.is_only_participle(first) and (not is_followed or (stem in _ACTIVE and rest[0] != "by")):
            return _verb(words)
        return _state(words, "was" if stem in _FINISHED else "is") if is_followed else None
    if words[-1] in PREPOSITIONS or first in PREPOSITIONS or (rest[:1] == ["of"] and first in ("member", "part")):
        return _state(words, "is")
    # `drug_protein` names its two ends, and `cause` could run either way.
    is_unclear = (len(words) > 1 and {first, words[-1]} <= _CLASSES) or words in (["cause"], ["causes"])
    return _noun(words, many) if _is_noun_phrase(words) and not is_unclear else None


def _is_verb(words: list[str]) -> bool:
    """Whether a name begins with a verb in the present, as `stores data in` and `need medication` do."""
    first, *rest = words
    stem = verb_stem(first)
    if not stem or english.is_past(first) or (first.endswith("ing") and first != stem):
        return False
    if not can_be(first, "NOUN", "ADJ"):
        return True
    if rest[:1] == ["of"] or (english.singular(first) in _NOUNS | _PEOPLE and not (rest and first != stem)):
        return False
    if first != stem:
        return True
    return (stem in _VERBS and words[-1] not in _NOUNS) or (len(rest) == 1 and rest[0] in PREPOSITIONS - {"for"})


def _is_noun_phrase(words: list[str], is_known: bool = True) -> bool:
    """As `official language` and `place of birth` are. Without `is_known`, the dictionary may lack its words."""
    if "of" in words[1:-1]:
        at = words.index("of", 1)
        return _is_noun_phrase(words[:at], is_known) and _is_noun_phrase(words[at + 1 :], is_known)
    if not words or len(words) > 3 or not (PREPOSITIONS | COPULAS | ARTICLES | {"and", "or", "also"}).isdisjoint(words):
        return False
    *before, last = words
    # In `possible cure disease`, the middle word is a verb.
    if len(before) == 2 and can_be(before[1], "VERB") and before[1] not in _NOUNS and last not in _NOUNS:
        return False
    is_noun = can_be(last, "NOUN") or last in _NOUNS | _PEOPLE | {
        "api",
        "url",
        "website",
        "database",
        "email",
    }
    return not is_known or (
        is_noun and all(can_be(word, "NOUN", "ADJ") or word.endswith(("ed", "ing")) for word in before)
    )


def _split(name: str) -> list[str]:
    """Of an address or a path, only the last part counts. `reads/writes` is neither."""
    if " " not in name:
        is_path = name.startswith("/") or name.count("/") > 1
        name = re.split(r"[./#:]|__" if is_path else r"[.#:]|__", name.strip("./#:_"))[-1]
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
        name = name if name.lower().startswith("co-") else name.replace("-", " ")
    text = name.replace("_", " ").replace("(s)", "").lower().replace("sub class", "subclass")
    return [{"db": "database", "org": "organization", "dept": "department"}.get(word, word) for word in text.split()]


def _kind(noun: str) -> str:
    word = english.head_noun(noun)
    return PERSON if word in _PEOPLE else word if word in _CLASSES else ""


def _noun(words: list[str], many: bool) -> Relation:
    """A name for the tail, as in "the capital of HEAD"."""
    noun = english.singular(" ".join(words))
    is_one_of = many or noun in ("member", "part") or noun != " ".join(words)
    role, own = (english.with_article(noun),) * 2 if is_one_of else (f"the {noun}", f"its {noun}")
    may_be_person = re.search("(er|or|ee|ist|[ae]nt|ary|ead)$", noun) and not noun.endswith(("ment", "factor"))
    kinds = PERSON * bool(_SAID_OF_PEOPLE.match(noun)), _kind(noun) or THING * (not may_be_person)
    sentences = f"{TAIL} is {role} of {HEAD}", f"{HEAD} has {TAIL} as {own}"
    if noun in _AS_VERBS and (verb := read_relation(_AS_VERBS[noun])):
        head, tail = (mine or other for mine, other in zip(kinds, verb.kinds, strict=True))
        return replace(verb, sentences=sentences[: not noun.endswith("tion")] + verb.sentences, kinds=(head, tail))
    return Relation(
        sentences, "parent" if noun == "child" else noun, noun == "child", kinds=kinds, is_value=noun in _VALUES
    )


def _state(words: list[str], copula: str) -> Relation | None:
    """What follows "is": `based in`, `similar to`, `capital of`, `risk factor for`."""
    at = next((at for at, word in enumerate(words) if word in PREPOSITIONS), None)
    if at is None:
        return None
    before, last = words[:at], words[at - 1]
    is_adjective = english.is_past(last) or last.endswith(("ing", "ible")) or not can_be(last, "NOUN")
    if (
        not before
        or (is_adjective and last not in _PEOPLE)
        or (can_be(last, "ADJ") and words[at] != "of")
        or before == ["friends"]
    ):
        is_english = not before or can_be(last, "ADJ", "VERB", "NOUN") or last.endswith(("ed", "ic", "id", "al"))
        return _verb([copula, *(["the"] if before == ["same"] else []), *words]) if is_english else None
    if not _is_noun_phrase(before):
        return None
    if words[at:] == ["of"]:
        noun = _noun(before, many=last not in ("capital", "ceo", "father", "head", "mother", "president")).reversed()
        is_part = before == ["part"]
        return replace(noun, sentences=(f"{HEAD} {copula} part of {TAIL}",) if is_part else noun.sentences[:1])
    role = " ".join(before)
    relation = _verb([copula, *(role if role == "part" else english.with_article(role)).split(), *words[at:]])
    return relation and replace(relation, kinds=(_kind(role), relation.kinds[1]))


def _verb(words: list[str]) -> Relation | None:
    """`words` stand between the head and the tail. A last noun, as in `needs medication`, is the tail's kind."""
    main = 0
    while main + 1 < len(words) and _is_helper(*words[main : main + 2]):
        main += 1
    end = max((at + 1 for at, word in enumerate(words) if word in PREPOSITIONS), default=main + 1)
    if words[end:] and words[-1] in _MEASURES and verb_stem(words[main]) in _CHANGING:
        words, end = [*words, "of"], len(words) + 1  # `increases risk`, whose tail is no risk
    if words[end - 1] == "to" and words[end:] and (_is_verb(words[end:]) or words[end] in _SAID_OF_THINGS):
        end += 1  # as in `used to treat`
    verb, noun = words[:end], [word for word in words[end:] if word not in ARTICLES]
    is_other_word = noun and can_be(noun[-1], "ADV", "ADJ", "VERB") and not can_be(noun[-1], "NOUN")
    if noun and (is_other_word or not _is_noun_phrase(noun, is_known=False)):
        return None
    stem, others = verb_stem(verb[main]) or verb[main], [word for word in verb[main + 1 :] if word not in ARTICLES]
    inverted = others == ["by"]
    qualifiers = [word for word in verb[:main] if word in MODALS or word == "not" or word.endswith("ly")]
    # With "to", it is apart from the noun that is spelled alike: what X causes is not the cause of X.
    meaning = " ".join(["to", *qualifiers, stem, *([] if inverted else others)])
    meaning = re.sub(" at$", " in", meaning)  # "Where does X work?" asks for both
    if english.is_finite(verb[main]) or set(verb[:main]) & MODALS:
        verb[main + 1 : -1] = _with_article(verb[main + 1 : -1], verb[-1])
    kind = english.singular(" ".join(noun))
    sentence = " ".join([HEAD, *verb, *([f"the {kind}"] if kind else []), TAIL])
    head = PERSON if _SAID_OF_PEOPLE.match(meaning) else THING * (stem in _SAID_OF_THINGS)
    is_thing = bool(kind) or verb[-1] in ("at", "in", "into", "on", "from") or stem in _SAID_OF_THINGS
    kinds = head, head if meaning == "to report to" else _kind(kind) or THING * is_thing
    if kind:
        return Relation((sentence,), f"{meaning}: {kind}", inverted, kinds=kinds, implies=meaning)
    return Relation((sentence,), meaning, inverted, kinds=kinds)


def _is_helper(word: str, following: str) -> bool:
    """Whether a word only leads up to the one that carries the meaning, as in `may be treated` and `has won`."""
    if word in ("has", "does"):
        return english.is_past(following) or following == "not"
    return word in MODALS | COPULAS | ARTICLES | {"be", "been", "not"} or (word.endswith("ly") and not verb_stem(word))


def _with_article(words: list[str], preposition: str) -> list[str]:
    """For the `risk` of `increases risk of`, and the `border` of `shares border with`."""
    noun = " ".join(words)
    if not _is_noun_phrase(words) or words[-1] in _MASS or english.is_past(words[-1]) or english.singular(noun) != noun:
        return words
    return (f"the {noun}" if preposition == "of" else english.with_article(noun)).split()
