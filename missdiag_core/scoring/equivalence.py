"""What can be said of two names without a model: the same, different, or for a judge to decide."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.values import NUMBER_WORDS, same_value, value_of

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_ROMAN = re.compile(r"(?=.)(xc|xl|l?x{0,3})(ix|iv|v?i{0,3})")
_ROMAN_DIGITS = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_COUNTING_WORDS = NUMBER_WORDS | {word: value for value, word in enumerate(_ORDINALS.split(), start=1)}
# Words that tell two otherwise equal names apart, and that sentence encoders barely weigh.
_CONTRASTS = re.compile(
    r"\b(north|south|east|west|northeast|northwest|southeast|southwest)(?:ern)?\b"
    r"|\b(upper|lower|inner|outer|central|new|old|elder|younger|men|women|male|female|left|right|summer|winter"
    r"|not|non|anti|vice|deputy|jr|sr|junior|senior|major|minor)\b"
)
_SHORT_FORMS = {"junior": "jr", "senior": "sr"}
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}


class _Name(NamedTuple):
    """All that the rules ask of one name. It is worked out once, however many names it is compared with."""

    folded: str
    is_value: bool
    has_words: bool
    marks: tuple[list[str], list[str], set[str]]
    words: list[str]


@lru_cache(maxsize=2**16)
def _examined(name: str) -> _Name:
    folded = name_key(name)
    return _Name(folded, value_of(folded) is not None, bool(_WORD.search(folded)), _marks(folded), _bare_words(folded))


def by_rule(first: str, second: str) -> bool | None:
    """True or False where accents, punctuation, values, truth, numerals or symbols decide it; otherwise None."""
    one, other = _examined(first), _examined(second)
    if not one.folded or not other.folded:
        return False
    if one.folded == other.folded:
        return True
    if one.folded in _TRUTH and other.folded in _TRUTH:
        return _TRUTH[one.folded] == _TRUTH[other.folded]
    if one.is_value or other.is_value:
        return same_value(one.folded, other.folded)
    if not (one.has_words and other.has_words) or one.marks != other.marks:
        return False
    return True if one.words == other.words else None


def _bare_words(name: str) -> list[str]:
    """The words, without punctuation or a leading "the". Marks count as letters: in many scripts they are."""
    text = re.sub(r"['.]", "", name.removeprefix("the ").replace("&", " and "))
    return "".join(" " if unicodedata.category(mark)[0] == "P" else mark for mark in text).split()


def _marks(name: str) -> tuple[list[str], list[str], set[str]]:
    """The numbers, symbols and contrasting words of a name, which an equivalent name must share."""
    numbers = [number for word in _WORD.findall(name) if (number := _number(word))]
    numbers += re.findall(r"(?<!\w)-(?=\d)", name)
    # A final single letter names a variant: vitamin C, Malcolm X, TOI 700 d.
    numbers += [letter for letter in re.findall(r"(?<=\w\w[ -])[a-z]$", name) if not _ROMAN.fullmatch(letter)]
    symbols = [mark for mark in name if mark in "#%*@!?" or unicodedata.category(mark) in ("Sm", "Sc", "So", "No")]
    contrasts = {_SHORT_FORMS.get(word, word) for pair in _CONTRASTS.findall(name) for word in pair if word}
    return numbers, sorted(symbols), contrasts


def _number(word: str) -> str | None:
    if word[0].isdigit():
        return word.replace(",", "")
    if word in _COUNTING_WORDS:
        return str(_COUNTING_WORDS[word])
    if _ROMAN.fullmatch(word):
        digits = [_ROMAN_DIGITS[letter] for letter in word]
        return str(sum(-d if d < after else d for d, after in zip(digits, [*digits[1:], 0], strict=True)))
    return None
