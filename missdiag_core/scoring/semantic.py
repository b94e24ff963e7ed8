"""Semantic matching: pairing off what exact matching left over."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.text import name_key
from missdiag_core.protocol.values import NUMBER_WORDS, same_value, value_of
from missdiag_core.scoring.matching import Match, pair_off

RULES_VERSION = 2
"""Raise it when a change here or in the rules changes a score, so that stored answers are scored again."""

Pair = tuple[str, str]
"""A prediction and a name of a gold answer."""

Candidates = dict[tuple[int, int], list[Pair]]
"""For the positions of a prediction and a gold answer, the pairs of which any one would make them a match."""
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


class Judge(Protocol):
    """Decides the pairs that no rule does."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """All that its verdicts depend on."""

    def equivalent(self, pairs: Sequence[Pair]) -> list[bool]: ...


class SemanticMatcher:
    """Compares each wrong prediction with every name of each missed answer: by rule first, and then by the judge."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._judged: dict[Pair, bool] = {}

    def extend(self, matches: Sequence[tuple[Instance, Match]]) -> list[Match]:
        """The matches with `equivalent` filled in. The judge is asked once, about all new pairs."""
        candidates = [self._candidates(instance, match) for instance, match in matches]
        self._ask_judge(pair for of_match in candidates for pairs in of_match.values() for pair in pairs)
        return [
            replace(match, equivalent=self._paired(of_match))
            for (_, match), of_match in zip(matches, candidates, strict=True)
        ]

    def _candidates(self, instance: Instance, match: Match) -> Candidates:
        wrong = [index for index in range(len(match.predicted)) if index not in match.exact]
        missed = sorted(set(range(len(match.gold))) - set(match.exact.values()))
        if not wrong or not missed:
            return {}
        names = {answer: instance.gold.names_of(answer) for answer in missed}
        without_node = set(instance.gold.unnamed(instance.answer_nodes))

        candidates: Candidates = {}
        for prediction in wrong:
            text = match.predicted[prediction]
            # The name of a node means that node. It can be an answer only by rule, and only one that has no node
            # under its own name: the graph then spells that answer in another way.
            names_a_node = instance.has_node_named(text)
            for answer in missed:
                if names_a_node and answer not in without_node:
                    continue
                pairs = [(text, name) for name in names[answer]]
                if accepted := [pair for pair in pairs if by_rule(*pair)]:
                    candidates[prediction, answer] = accepted
                elif not names_a_node and (open_pairs := [pair for pair in pairs if by_rule(*pair) is None]):
                    candidates[prediction, answer] = open_pairs
        return candidates

    def _ask_judge(self, pairs: Iterable[Pair]) -> None:
        new = [pair for pair in dict.fromkeys(pairs) if by_rule(*pair) is None and pair not in self._judged]
        if new:
            self._judged.update(zip(new, self.judge.equivalent(new), strict=True))

    def _paired(self, candidates: Candidates) -> dict[int, int]:
        options: dict[int, list[int]] = {}
        for (prediction, answer), pairs in candidates.items():
            if any(by_rule(*pair) or self._judged[pair] for pair in pairs):
                options.setdefault(prediction, []).append(answer)
        return pair_off(options)
