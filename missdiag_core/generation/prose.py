"""Which sentences of an edge's description a question can be made of."""

import re
from functools import lru_cache

from missdiag_core.generation import english
from missdiag_core.generation.english import ARTICLES, COPULAS, MODALS, PREPOSITIONS, can_be, words_of
from missdiag_core.protocol.descriptions import FAR, NEAR

_LONGEST, _MOST_BETWEEN = 24, 6
"""In words: the whole sentence, and what stands between its two ends."""
_AFTERTHOUGHT = re.compile(r"(, (?:\w+ing|wh\w+|and|but|as|with|\w+ly|such as|thus|thereby|an?|the)\b|;| - |—).*|[.!]$")
_FILLER = re.compile(rf"\b(also|further) |^(The|An?) (?={NEAR})|\b([Tt]he|[Aa]n?) (?={FAR})")
_BEFORE_VERBS = MODALS | {"to", "has"}
_JOINING = words_of("and or but that which who whom whose when where while because how what if although than")
_UNCLEAR = words_of("""this these those such both other another same text document context mentioned relationship
    described discussed referenced noted entity they speaker speakers""")
_EMPTY = words_of("""be have do its his her their him it them not key important significant various specific closely
    directly one part associate relate link connect involve include use provide type example role play aspect component
    element concept form""")


@lru_cache(maxsize=100_000)
def askable(sentence: str) -> str | None:
    """The main clause, if it begins with one end, names the other, says something, and can be made a question."""
    clause = _FILLER.sub("", _AFTERTHOUGHT.sub("", sentence)).strip()
    words = clause.split()
    if not (clause.count(NEAR) == clause.count(FAR) == 1 and len(words) > 2 and words[0] in (NEAR, FAR)):
        return None
    kept = _asking_subject(words) if words[0] == FAR else _asking_object(words)
    if not kept or len(kept) > _LONGEST or not _UNCLEAR.isdisjoint(kept) or not _begins_with_verb(kept[1:]):
        return None
    clause = " ".join(kept)
    return clause if content_of(clause) and not re.search(r"[,:\"“”]", clause) else None


def stands_alone(clause: str, blank: str) -> bool:
    """Whether a phrase such as "that person" can take a blank's place. In "X approval", only a name can."""
    words = [word for word in clause.split() if word not in ARTICLES]
    if blank not in words:
        return f"{blank}'s" in words
    at = words.index(blank)
    before, after = words[1:at], words[at + 1 :]
    if not before:
        return True
    last = before[-1]
    is_verb = last not in COPULAS and can_be(last, "VERB") and (len(before) == 1 or before[-2] in _BEFORE_VERBS)
    is_object = is_verb or last in PREPOSITIONS - {"between", "among"}
    return is_object and (not after or after[0] in PREPOSITIONS - {"of"})


def _asking_subject(words: list[str]) -> list[str] | None:
    """Only the subject is replaced, so the rest may be anything. "What" takes a singular verb."""
    verb, following = words[1:3]
    if verb in ("are", "were", "have"):
        is_plural = english.is_past(following) or following in PREPOSITIONS
    else:
        is_plural = english.verb_stem(verb) == verb and (following in (NEAR, *ARTICLES) or not can_be(verb, "NOUN"))
    if is_plural and verb not in MODALS and {"their", "them", "and"}.isdisjoint(words):
        return [FAR, english.singular_verb(verb), *words[2:]]
    return words


def _asking_object(words: list[str]) -> list[str] | None:
    """The object moves to the front, so little may stand around it: not "What did X report on the use of in Chile?"."""
    if not stands_alone(" ".join(words), FAR) or FAR not in words:
        return None
    at = words.index(FAR)
    between, after = words[1:at], words[at + 1 :]
    if not 0 < len(between) <= _MOST_BETWEEN or sum(word in PREPOSITIONS for word in between) > 1:
        return None
    if "to" in between[2:-1]:
        return None
    if any(english.is_past(word) or word.endswith("ing") for word in between[2:]) or not _JOINING.isdisjoint(between):
        return None
    if between[-1] in PREPOSITIONS:
        # What follows is dropped, unless it completes the verb, as in "refers to X as a friend".
        return None if after[:1] == ["as"] and between[-1] in ("to", "of") else words[: at + 1]
    # What an "and" goes on with may not fit "What does X ...?".
    return words if {"and", "or", "but"}.isdisjoint(after) else None


@lru_cache(maxsize=100_000)
def content_of(text: str) -> set[str]:
    """The beginnings of the words that say something, which a paraphrase is likely to share."""
    words = (english.verb_stem(word) or word for word in re.findall(r"[^\W_]+", text.lower()))
    small = PREPOSITIONS | ARTICLES | MODALS | _JOINING | _EMPTY
    return {word[:5] for word in words if word not in small and english.singular(word) not in small}


def may_say_the_same(content: set[str], sentences: list[str]) -> bool:
    """Whether they have half of `content`, and not just with another year or amount."""
    other = content_of(" ".join(sentences))
    mine, theirs = (set(filter(str.isdigit, words)) for words in (content, other))
    return 2 * len(content & other) >= len(content) and not (mine and theirs and mine.isdisjoint(theirs))


def _begins_with_verb(words: list[str]) -> bool:
    """In "X variants affect" and "X tests are", the end is only part of the subject."""
    first, second = [*words, ""][:2]
    if not can_be(first, "NOUN") or first in MODALS | COPULAS | {"has"} or not first.endswith("s"):
        return english.is_finite(first)
    is_verb = second in COPULAS | MODALS | {"have", "often"}
    is_verb |= can_be(second, "VERB") and not can_be(second, "NOUN", "ADJ") and not second.endswith("ing")
    return english.is_finite(first) and second != "of" and (second in PREPOSITIONS | ARTICLES or not is_verb)
