"""Reading a relation's name as English, with no model. A name that could be read in two ways is only quoted."""

import re
from dataclasses import dataclass
from functools import lru_cache

from missdiag_core.protocol.text import fold

NOUN, VERB, QUOTED = "noun", "verb", "quoted"
COPULAS = ("is", "was", "are", "were", "can")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PREPOSITIONS = _words("""about across after against along as at before between by during for from in inside into near
    of on over through to under upon with within""")
_VERBS = _words("""act activate advise affect appear apply attend belong bind block border call cause cite compete
    connect consist contain cover create depend describe develop direct drive employ enable extend flow follow fund
    govern hold implement import include influence inherit inhibit interact invest involve know lead lie like live love
    maintain make manage manufacture mention occur offer operate overlap own play precede prevent produce provide
    publish reference refer replace report represent require reside run sell serve share speak study succeed supervise
    supply support target teach treat use visit work write""")
_IRREGULAR_PAST = _words("became began bought built fought led left made met sang sold spoke taught won wrote")
# "based in" wants an "is" before it, and "acted in" does not. With "by", every participle does.
_PASSIVE = _words("""affiliated associated based buried connected dedicated derived employed found headquartered held
    involved known licensed linked listed located made married mentioned named related set situated spoken twinned
    used""")
_PAST_PASSIVE = _words("""born built composed convicted created designed directed discovered educated established filmed
    founded incorporated killed nominated produced published released written""")
_PLURALS = _words("""actors aliases authors awards categories children directors employees founders genres ingredients
    keywords languages members neighbors neighbours parents parts products siblings symptoms tags topics writers""")
_PEOPLE = _words("""actor advisor architect author ceo child coach composer director father friend husband mayor mother
    parent president sibling spouse student teacher wife writer""")
_SYMMETRIC = {
    *("border", "friend", "neighbor", "neighbour", "sibling", "spouse"),
    *("adjacent to", "different from", "friends with", "interact with", "married to", "same as"),
    *("share border with", "similar to", "twinned with", "twinned administrative body"),
}


@dataclass(frozen=True)
class Relation:
    form: str
    """A `NOUN` names the tail, as in "the capital of HEAD". A `VERB` stands between head and tail."""
    words: str
    meaning: str
    """The same for names that say the same, such as `has_part` and `part of`."""
    inverted: bool = False
    """Whether it states its `meaning` from the tail to the head."""

    @property
    def symmetric(self) -> bool:
        return self.meaning in _SYMMETRIC

    @property
    def verb_and_kind(self) -> tuple[str, str]:
        """For "is member of the sports team": "is member of", and the kind of thing that the tail is."""
        words = self.words.split()
        start = 2 if words[0] in COPULAS else 1
        end = max((at + 1 for at, word in enumerate(words) if word in _PREPOSITIONS), default=start)
        return " ".join(words[:end]), " ".join(words[end:]).removeprefix("the ")

    @property
    def plural(self) -> bool:
        return _head_noun(self.words) in _PLURALS

    @property
    def of_people(self) -> bool:
        return _singular(_head_noun(self.words)) in _PEOPLE


@lru_cache(maxsize=100_000)
def read_relation(name: str) -> Relation:
    """What a relation's label says, be it `WORKS_AT`, `birthPlace` or `people.person.spouse`."""
    words = _split(name)
    if not words or not all(re.fullmatch(r"[a-z][a-z'-]*", word) for word in words):
        return Relation(QUOTED, name, fold(name))
    first, last, text = words[0], words[-1], " ".join(words)
    if first == "has" and len(words) > 1 and last not in _PREPOSITIONS:
        return _noun(words[1:])
    if first in COPULAS and len(words) > 1:
        return _verb(text, words[1:])
    if first == "has" or present_stem(first):
        return _verb(text, words)
    if set(words) & set(COPULAS):
        return Relation(QUOTED, name, text)
    is_participle = _is_past(first) or first in _PASSIVE | _PAST_PASSIVE
    goes_on = len(words) > 2 and words[1] in _PREPOSITIONS and (is_participle or first in ("member", "part", "present"))
    if goes_on or last in _PREPOSITIONS or first in _PREPOSITIONS:
        if first in _PAST_PASSIVE:
            return _verb(f"was {text}", words)
        is_active = _is_past(first) and "by" not in words and first not in _PASSIVE
        return _verb(text if is_active else f"is {text}", words)
    if _is_past(first) and len(words) == 1:
        return _verb(text, words)
    return Relation(QUOTED, name, text) if _may_be_verb(words) else _noun(words)


def _may_be_verb(words: list[str]) -> bool:
    """A word like "sponsors" may be a verb that the lists lack, and "cause" is both a verb and a noun."""
    first, last = words[0], words[-1]
    if _singular(last) in _PEOPLE or first in _PLURALS:
        return False
    is_bare = len(words) == 1 and (first in _VERBS or first.endswith("ing"))
    return is_bare or _is_past(last) or bool(present_stem(last) or re.search("[^sui]s$", first))


def present_stem(word: str) -> str | None:
    """`work` for `works`; None unless the word is surely a verb in the present tense."""
    stems = (word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    known = (stem for stem in stems if stem in _VERBS or re.search("(.[lir]ate|..ize|ify)$", stem))
    return next((stem for stem in known if stem != word), None)


def _split(name: str) -> list[str]:
    if " " not in name:
        last_part = re.split(r"[./#:]|__", name.strip("./#:_"))[-1]
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last_part)
    return name.replace("_", " ").replace("(s)", "").lower().split()


def _noun(words: list[str]) -> Relation:
    meaning = " ".join(map(_singular, words))
    is_child = meaning == "child"
    return Relation(NOUN, " ".join(words), "parent" if is_child else meaning, is_child)


def _verb(text: str, words: list[str]) -> Relation:
    """`words` are those of `text` that carry the meaning."""
    words = [word for word in words[:-1] if word not in ("a", "an", "the")] + words[-1:]
    if len(words) > 1 and words[-1] == "of" and text.startswith(COPULAS) and not _is_past(words[0]):
        noun = _noun(words[:-1])
        return Relation(VERB, text, noun.meaning, not noun.inverted)
    if len(words) == 2 and words[1] == "by":
        stems = (re.sub("ied$", "y", words[0]), words[0].removesuffix("ed"), words[0].removesuffix("d"))
        return Relation(VERB, text, _as_verb(next((stem for stem in stems if stem in _VERBS), words[0])), True)
    return Relation(VERB, text, _as_verb(" ".join([present_stem(words[0]) or words[0], *words[1:]])))


def _as_verb(meaning: str) -> str:
    """Apart from the noun that is spelled alike: what X causes is not the cause of X."""
    return meaning if meaning in _SYMMETRIC else f"to {meaning}"


def _is_past(word: str) -> bool:
    return word in _IRREGULAR_PAST or (len(word) > 3 and word.endswith("ed") and not word.endswith("eed"))


def _head_noun(words: str) -> str:
    return words.partition(" of ")[0].rpartition(" ")[2]


def _singular(word: str) -> str:
    return re.sub("(ren|(?<=as)es|s)$", "", re.sub("ies$", "y", word)) if word in _PLURALS else word
