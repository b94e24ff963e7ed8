"""Prose that is not English, read with a multilingual sentence encoder: clause by clause, by what each resembles."""

import re
from collections.abc import Sequence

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
_LIKE_A_REFUSAL, _LIKE_THE_QUESTION, _FOR_A_KNOWN_NAME, _FOR_A_WORD = 0.5, 0.55, 0.2, 0.3
_WORD = re.compile(rf"(?=([{wording.UNSPACED}]{{2}}|\b[^\W{wording.UNSPACED}]{{4,}}))")
_LONGEST_CLAUSE = 200
_AFTER_IS = re.compile(r"(?:是|位于|は)([^是的？?]{1,16}?)(?:です)?[。\s]*\Z")


class MultilingualReader:
    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder = encoder

    def __call__(self, passages: Sequence[Passage]) -> list[Located]:
        texts = [[_without_names(passage, clause) for clause in passage.clauses] for passage in passages]
        pairs = [
            (text, other)
            for passage, own in zip(passages, texts, strict=True)
            for text in own
            for other in (_asked(passage), *_REFUSALS)
        ]
        cosines = iter(self._encoder.similarities(pairs))
        return [
            _chosen(passage, {clause: [next(cosines) for _ in range(1 + len(_REFUSALS))] for clause in passage.clauses})
            for passage in passages
        ]


def _chosen(passage: Passage, cosines: dict[Span, list[float]]) -> Located:
    """The names in the clause that is most like the question. `cosines` are with that, and then with each refusal."""
    refusing = [clause for clause, (_, *refusals) in cosines.items() if max(refusals) >= _LIKE_A_REFUSAL]
    known = {clause: [name for name in passage.names if clause.start <= name.start < clause.end] for clause in cosines}
    offers = {clause: known[clause] or _complement(passage, clause) for clause in cosines if clause not in refusing}
    fit = {clause: cosines[clause][0] + _echo(passage, clause) for clause, offered in offers.items() if offered}
    if declines := passage.declines or bool(refusing):
        fit = {clause: cosine for clause, cosine in fit.items() if cosine >= _LIKE_THE_QUESTION}
    if not fit:
        return [] if declines else None
    return offers[max(fit, key=lambda clause: fit[clause] + _FOR_A_KNOWN_NAME * bool(known[clause]))]


def _echo(passage: Passage, clause: Span) -> float:
    """For repeating the question's words. Without spaces, a word is most often two characters."""
    asked, said = (set(_WORD.findall(text.lower())) for text in (_asked(passage), _without_names(passage, clause)))
    return _FOR_A_WORD * min(2, len(asked & said))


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
