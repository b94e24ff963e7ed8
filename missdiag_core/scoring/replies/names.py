"""The names of an instance's complete graph, and where a text mentions them."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.text import MARKS, fold, name_key, normalise
from missdiag_core.protocol.values import same_value, value_of
from missdiag_core.scoring.replies.wording import COMMON, UNSPACED

# In a script without spaces, each character is a token.
_LETTER = rf"(?:[^\W_{UNSPACED}]|[{MARKS}])"
# "C++" is not C, and "3.5" is not 3.
_TOKEN = re.compile(rf"{_LETTER}+(?:(?<=\d)[.,:]\d+)*(?:\+\+|#)?|[^\s_]")
_LONGEST_LABEL = 1000


class Mention(NamedTuple):
    start: int
    end: int
    text: str


class Names:
    """A set of names, indexed when it is first asked."""

    def __init__(self, listing: Callable[[], Iterable[str]]) -> None:
        self._listing = listing

    def __contains__(self, text: str) -> bool:
        return len(text) <= _LONGEST_LABEL and name_key(text) in self._spellings

    def spells(self, text: str) -> bool:
        """Whether `text` is a name to the letter, with whatever quotes or full stop it has."""
        return text in self and self._spellings[name_key(text)] == text

    def has_value(self, text: str) -> bool:
        """Whether `text` is a date or a number that is a name in another spelling."""
        given = name_key(text)
        return value_of(given) is not None and any(same_value(given, key) for key in self._spellings)

    def mentions(self, text: str, in_prose: bool = True) -> list[Mention]:
        """The names in `text`, in order, as whole words and as written there. Of two that overlap, the longer wins."""
        tokens = list(_TOKEN.finditer(text))
        words = [fold(token[0]) for token in tokens]
        phrases, lengths = self._phrases
        found = []
        for first, word in enumerate(words):
            for length in lengths.get(word, ()):
                if first + length <= len(words) and (name := phrases.get(tuple(words[first : first + length]))):
                    start, end = tokens[first].start(), tokens[first + length - 1].end()
                    if length > 1 or not in_prose or _is_meant(name, text, start, end):
                        found.append((first, length, Mention(start, end, text[start:end])))
        taken: set[int] = set()
        kept = []
        for first, length, mention in sorted(found, key=lambda each: -each[1]):
            if taken.isdisjoint(span := range(first, first + length)):
                taken.update(span)
                kept.append(mention)
        return sorted(kept)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {key: name for name in self._listing() if (key := name_key(name))}

    @cached_property
    def _phrases(self) -> tuple[dict[tuple[str, ...], str], dict[str, set[int]]]:
        """Each name by its tokens, and the lengths of the names that begin with each token."""
        phrases: dict[tuple[str, ...], str] = {}
        lengths: dict[str, set[int]] = {}
        for key, name in self._spellings.items():
            if any(map(str.isalnum, key)):
                phrases[words := tuple(_TOKEN.findall(key))] = name
                lengths.setdefault(words[0], set()).add(len(words))
        return phrases, lengths


def known_names(instance: Instance) -> Iterator[str]:
    """The label of every node, and the aliases of nodes. A gold answer that is no node gives no name."""
    labels = [instance.label(node) for node in instance.nodes]
    yield from labels
    if not instance.aliases:
        return
    ids = {node for node in instance.nodes if node in instance.labels}
    nodes = set(map(normalise, [*labels, *ids]))
    for name, aliases in instance.aliases.items():
        if not nodes.isdisjoint(map(normalise, [name, *aliases])):
            # Only gold nodes have their id among their aliases, so knowing it would mark them.
            yield from (each for each in [name, *aliases] if ids.isdisjoint([each, each.rpartition("(")[2][:-1]]))


def _is_meant(name: str, text: str, start: int, end: int) -> bool:
    """Whether one word stands for `name`. "No" at the head of a sentence is no node, and "all" is not the code ALL."""
    written = text[start:end]
    if written.lower() in COMMON or (len(written) == 1 and written.isascii() and written.isalpha()):
        before = text[max(0, start - 8) : start].rstrip(" *\"'(")
        opens_sentence = not before or before[-1] in ".!?:\n"
        return written == name and not name.islower() and name != "I" and (not opens_sentence or name[1:].isupper())
    return written == name or not (name.isupper() and len(name) <= 3)
