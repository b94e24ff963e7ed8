"""Prose that is not English, read with a multilingual sentence encoder: clause by clause, by what each resembles."""

import re
from collections.abc import Sequence
from itertools import pairwise

from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.by_model import Located
from missdiag_core.scoring.replies.prose import Passage
from missdiag_core.scoring.replies.spans import Span
from precompute.backends.encoder import TextEncoder

_REFUSALS = (
    "I do not know.",
    "Sorry, I cannot answer that.",
    "There is no information about this.",
    "The text does not mention it.",
    "It could not be found.",
    "It cannot be determined from the facts.",
    "Please give more details.",
)
# Cosines, and what is added to them.
_LIKE_A_REFUSAL, _LIKE_THE_QUESTION, _FOR_A_KNOWN_NAME, _FOR_THE_WORD = 0.5, 0.55, 0.2, 0.6
_WORD = re.compile(rf"(?=([{wording.UNSPACED}]{{2}}|\b[^\W{wording.UNSPACED}]{{4,}}))")
_JOINT = re.compile(r"\W*(?:[和与及とや]|以及|and|or|und|oder|et|ou|[yeoi]|en|och|og|и)?\W*")
_LONGEST_CLAUSE = 200
_AFTER_IS = re.compile(r"(?:是|位于|は)([^是的？?]{1,16}?)(?:です)?[。\s]*\Z")


class MultilingualReader:
    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder = encoder

    def __call__(self, passages: Sequence[Passage]) -> list[Located]:
        clauses = [_at_commas(passage) for passage in passages]
        pairs = [
            (_without_names(passage, clause), other)
            for passage, own in zip(passages, clauses, strict=True)
            for clause in own
            for other in (_asked(passage), *_REFUSALS)
        ]
        cosines = iter(self._encoder.similarities(pairs))
        return [
            _chosen(passage, {clause: [next(cosines) for _ in range(1 + len(_REFUSALS))] for clause in own})
            for passage, own in zip(passages, clauses, strict=True)
        ]


def _at_commas(passage: Passage) -> list[Span]:
    """Its clauses, divided again before each comma that no name follows."""
    starts = {name.start for name in passage.names}
    commas = [found.start() for found in re.finditer(", ", passage.text) if found.end() not in starts]
    edges = ([start, *(at for at in commas if start < at < end), end] for start, end in passage.clauses)
    return [Span(*pair) for own in edges for pair in pairwise(own)]


def _chosen(passage: Passage, cosines: dict[Span, list[float]]) -> Located:
    """The names in the clause that is most like the question. `cosines` are with that, and then with each refusal."""
    refusing = [clause for clause, (_, *refusals) in cosines.items() if max(refusals) >= _LIKE_A_REFUSAL]
    known = {clause: [name for name in passage.names if clause.start <= name.start < clause.end] for clause in cosines}
    offers = {clause: known[clause] or _complement(passage, clause) for clause in cosines if clause not in refusing}
    # The word for what is asked is the last of the question's that the reply repeats.
    word = next((each for each in reversed(_WORD.findall(_asked(passage))) if each in passage.text), "\0")
    has_it = {clause: passage.text.find(word, *clause) for clause in cosines}
    fit = {clause: cosines[clause][0] + _FOR_THE_WORD * (has_it[clause] >= 0) for clause in offers if offers[clause]}
    if declines := passage.declines or bool(refusing):
        fit = {clause: cosine for clause, cosine in fit.items() if cosine >= _LIKE_THE_QUESTION and has_it[clause] >= 0}
    if not fit:
        return [] if declines else None
    best = max(fit, key=lambda clause: fit[clause] + _FOR_A_KNOWN_NAME * bool(known[clause]))
    return _one_list(passage.text, offers[best], has_it[best])


def _one_list(text: str, names: list[Span], word_at: int) -> Located:
    """The names that answer, of those in a clause. In Chinese they follow the word for what is asked."""
    if wording.is_unspaced(text) and word_at >= 0:
        names = [name for name in names if name.start > word_at] or names
    apart = [
        at for at, (one, other) in enumerate(pairwise(names), 1) if not _JOINT.fullmatch(text, one.end, other.start)
    ]
    if not apart:
        return names
    # Elsewhere their order does not tell which of them is meant.
    return names[: apart[0]] if wording.is_unspaced(text) else None


def _complement(passage: Passage, clause: Span) -> list[Span]:
    """A name that the graph lacks, where the clause ends by saying that something is it."""
    found = _AFTER_IS.search(passage.text, *clause)
    return [Span(*found.span(1))] if found and found[1] not in passage.question else []


def _without_names(passage: Passage, clause: Span) -> str:
    """So that a clause is like the question by what it says, and not by whom it says it of."""
    text = passage.text[slice(*clause)][:_LONGEST_CLAUSE]
    for name in passage.names:
        text = text.replace(passage.text[slice(*name)], "X")
    return _without(passage.subjects, text).replace("《》", "").strip(" ,，;；")


def _asked(passage: Passage) -> str:
    return _without(passage.subjects, passage.question)[-_LONGEST_CLAUSE:]


def _without(subjects: Sequence[str], text: str) -> str:
    for subject in subjects:
        text = text.replace(subject, "")
    return text


_ENGLISH = wording.words("the what which who whom whose where when how does did and are with that it not this of to")


def is_english(passage: Passage) -> bool:
    """By its script and its commonest words. A reply too short to tell is taken to be in the question's language."""
    text = _without_names(passage, Span(0, len(passage.text)))
    letters = [letter for letter in text if letter.isalpha()]
    is_latin = sum(letter < "ɐ" for letter in letters) >= 0.8 * len(letters)
    return is_latin and not _ENGLISH.isdisjoint(re.findall(r"\w+", f"{passage.question} {text}".lower()))
