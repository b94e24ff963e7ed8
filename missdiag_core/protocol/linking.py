"""Finding a question's source entities. Nothing here sees the gold answers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from missdiag_core.protocol.text import UNSPACED, fold, normalise

# In such a script, any position may begin a word.
_UNSPACED = re.compile(f"[{UNSPACED}]")


class Linker:
    """Links text to the nodes of one graph."""

    def __init__(self, nodes: Iterable[str], labels: Mapping[str, str]) -> None:
        self._labels = {node: labels.get(node, node) for node in nodes}

    def sources(self, question: str, given: Iterable[str]) -> tuple[str, ...]:
        """Those that the data gives, else those that the question mentions."""
        found = [node for name in given for node in self._named(name)] or self._mentioned(question)
        return tuple(dict.fromkeys(found))

    def _named(self, name: str) -> list[str]:
        """A given source that the graph lacks is still a source: a node with no edges."""
        if name in self._labels:
            return [name]
        return sorted(self._by_normal_label.get(normalise(name), [name]))

    def _mentioned(self, question: str) -> list[str]:
        text = fold(question)
        spans = _spans(self._by_folded_label, text)
        return [node for start, end in spans for node in sorted(self._by_folded_label[text[start:end]])]

    @cached_property
    def _by_folded_label(self) -> dict[str, list[str]]:
        return _invert({node: fold(label) for node, label in self._labels.items()})

    @cached_property
    def _by_normal_label(self) -> dict[str, list[str]]:
        return _invert({node: normalise(label) for node, label in self._labels.items()})


def mentions(folded_names: Iterable[str], text: str) -> list[tuple[int, int, str]]:
    """The start and end in `text` of each name that it mentions, with that name, in order."""
    folded, origins = "", []
    for position, character in enumerate(text):
        is_gap = character.isspace() or character == "_"
        letters = ("" if folded.endswith(" ") else " ") if is_gap else fold(character)
        folded += letters
        origins += [position] * len(letters)
    return [(origins[start], origins[end - 1] + 1, folded[start:end]) for start, end in _spans(folded_names, folded)]


def _spans(labels: Iterable[str], text: str) -> list[tuple[int, int]]:
    """Where `text` has the labels as whole words. Of two that overlap, the longer wins."""
    spans = [
        (start, start + len(label))
        for label in labels
        if label in text and any(character.isalnum() for character in label)
        for start in _whole_word_starts(label, text)
    ]
    linked: list[tuple[int, int]] = []
    for start, end in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        if all(end <= other_start or other_end <= start for other_start, other_end in linked):
            linked.append((start, end))
    return sorted(linked)


def _invert(names: Mapping[str, str]) -> dict[str, list[str]]:
    nodes = defaultdict(list)
    for node, name in names.items():
        if name:
            nodes[name].append(node)
    return dict(nodes)


def _whole_word_starts(label: str, text: str) -> Iterable[int]:
    start = text.find(label)
    while start >= 0:
        end = start + len(label)
        # "C" is not a whole word of "C++" or "C#".
        continues = _joined(label[-1], text[end : end + 1]) or text.startswith(("++", "#"), end)
        if not continues and not _joined(text[start - 1 : start] if start else "", label[0]):
            yield start
        start = text.find(label, start + 1)


def _joined(left: str, right: str) -> bool:
    return left.isalnum() and right.isalnum() and not _UNSPACED.search(left + right)
