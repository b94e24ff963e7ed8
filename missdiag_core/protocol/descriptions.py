"""Edges that have a description in place of a relation's name. A step along one is a sentence with its ends blanked."""

import re
from collections.abc import Callable

from missdiag_core.protocol.text import UNSPACED, fold

NEAR, FAR = "\ue000", "\ue001"
"""The blanks for the end that a step leaves and the end that it reaches. They are private-use characters."""
_LONGEST_NAME, _LONGEST_SENTENCE = 80, 320
# LightRAG joins the descriptions of one edge with <SEP>. A full stop after "Dr" or an initial ends no sentence.
_SENTENCE_END = re.compile(
    r"""(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|"?<SEP>"?|\n"""
)
_WORD = re.compile(r"\w+")
_ABBREVIATED = re.compile(rf"(?<=[{NEAR}{FAR}]) ?\([^()]*\)")
_WITH_ARTICLE = re.compile(rf"\b[Tt]he (?={FAR})")
# The letters of a script without spaces do not join a name.
_JOINING = re.compile(rf"[^\W{UNSPACED}]")
_SMALL_WORDS = frozenset(("the", "and", "for", "of", "in", "de", "van", "von"))


def is_description(text: str, head: str, tail: str) -> bool:
    """Whether the middle of a triple is prose, as against the name of a relation."""
    if len(text) > _LONGEST_NAME or text.endswith("。"):
        return True
    spaces = text.count(" ")
    if spaces >= 2 and text.endswith((".", "!", '."')):
        return True
    if spaces < 2 and text.isascii():
        return False
    named = sum(_blanked(text, name, NEAR) != text for name in (head, tail))
    return named == 2 or (named == 1 and spaces >= 3)


def sentences(text: str, near: str, far: str, is_node: Callable[[str], bool]) -> list[str]:
    """The sentences of a description with both ends blanked: those that name both first.

    `is_node` says whether a word is some node's whole name, and so no short form of another's.
    """
    ends = sorted([(near, NEAR), (far, FAR)], key=lambda end: -len(end[0]))
    for name, blank in ends:
        text = _blanked(text, name, blank)
    for (name, blank), (other, _) in zip(ends, reversed(ends), strict=True):
        words = fold(name).split()
        for word in sorted({*words[:1], *words[-1:]} - _SMALL_WORDS - set(fold(other).split())):
            if len(word) > 2 and not is_node(word):
                text = _short_form_blanked(text, word, blank)
    text = _WITH_ARTICLE.sub("", _ABBREVIATED.sub("", text))
    found = (" ".join(sentence.split()).strip('"') for sentence in _SENTENCE_END.split(text))
    usable = [each for each in found if len(each) <= _LONGEST_SENTENCE and _WORD.search(each)]
    return sorted(usable, key=lambda sentence: (FAR not in sentence, NEAR not in sentence))


def hints_at(text: str, name: str) -> bool:
    """Whether `text` has a capitalised word of `name`, or its initials."""
    words = [word for word in _WORD.findall(fold(name)) if word not in _SMALL_WORDS]
    initials = "".join(word[0] for word in words).upper()
    return any(
        (len(word) > 2 and word[0].isupper() and fold(word) in words) or (len(word) > 1 and word == initials)
        for word in _WORD.findall(text)
    )


def _blanked(text: str, name: str, blank: str) -> str:
    """With `blank` wherever `name` stands as whole words, in any case."""
    lower, wanted = _lower(text), _lower(name)
    blanked, done = "", 0
    start = lower.find(wanted) if wanted else -1
    while start >= 0:
        end = start + len(wanted)
        if not (_JOINING.match(lower[start - 1 : start]) or _JOINING.match(lower, end)):
            blanked, done = blanked + text[done:start] + blank, end
        start = lower.find(wanted, max(done, start + 1))
    return blanked + text[done:]


def _lower(text: str) -> str:
    """Of the same length, which only the dotted capital I would change."""
    return text.replace("İ", "i").replace("_", " ").lower()


def _short_form_blanked(text: str, word: str, blank: str) -> str:
    """A lone "Roe" stands for Ana Roe. In "Tim Roe" it does not."""

    def replacement(run: re.Match[str]) -> str:
        return blank if fold(run[0]).removeprefix("the ") == word else run[0]

    return re.sub(r"\b[A-ZÀ-Þ]\w*(?: [A-ZÀ-Þ]\w*)*", replacement, text)
