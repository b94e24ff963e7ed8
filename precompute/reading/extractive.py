"""A model that is trained to point at the answer in a text, as on SQuAD 2.0."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoModelForQuestionAnswering

from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.by_model import Located
from missdiag_core.scoring.replies.prose import Passage
from missdiag_core.scoring.replies.spans import Span
from precompute.backends.network import load_network
from precompute.backends.vocabulary import load_tokenizer
from precompute.backends.weights import loading

_WINDOW, _OVERLAP, _MOST_WINDOWS = 384, 64, 4
_LONGEST_QUESTION, _LONGEST_ANSWER = 96, 64
_BATCH, _PADDED_TO = 8, 8
# By how much a span's logit must beat that of "no answer". They were set on the development replies of docs/results.md.
_SURE, _ENOUGH = 5.0, -3.0
_AFTER_A_TURN = _AS_THE_FIRST = 0.5
_IN_THE_SAME_BREATH, _LEAD_OF_A_LATER_ONE = 2.0, 5.5
_TURNS = re.compile(r"\W*(?:but|however)\b", re.IGNORECASE)
_JOINS = re.compile(r"\b(?:and(?! (?:is|was|were|has|had|\w+ed)\b)|while|before|then)\b")
_ADDS = re.compile(r"\b(?:also|too|another|second|as well|additionally|in addition)\b", re.IGNORECASE)


class _Window(NamedTuple):
    tokens: list[int]
    types: list[int]
    places: np.ndarray
    """The start and end of each token in the passage; negative outside it."""


_Scored = tuple[_Window, np.ndarray]


class ExtractiveReader:
    """It runs on the CPU in float32 wherever the rest does, so that a reply has one reading."""

    def __init__(self, name: str, folder: Path) -> None:
        with loading(name):
            self._tokenizer, _ = load_tokenizer(name, folder)
            self._network = load_network(AutoModelForQuestionAnswering, name, folder, torch.float32)

    def __call__(self, passages: Sequence[Passage]) -> list[Located]:
        read = self._read(passages, with_question=False)
        # With the question before it, "It is Oslo" is about what was asked. That helps short replies, and harms others.
        doubtful = [passage for passage in passages if _best(read[passage], passage.clauses)[0] < _SURE]
        for passage, windows in self._read(doubtful, with_question=True).items():
            read[passage] += windows
        return [_chosen(passage, read[passage]) for passage in passages]

    def _read(self, passages: Sequence[Passage], with_question: bool) -> dict[Passage, list[_Scored]]:
        windows = {passage: list(self._windows(passage, with_question)) for passage in passages}
        logits = iter(self._logits([window for own in windows.values() for window in own]))
        return {passage: [(window, next(logits)) for window in own] for passage, own in windows.items()}

    def _windows(self, passage: Passage, with_question: bool) -> Iterator[_Window]:
        """Of a very long passage, those at its beginning and its end."""
        if not passage.clauses:
            return
        question = self._as_question(passage.last_step or passage.question)
        lead = f"{question} " if with_question else ""
        encoded = self._tokenizer(
            question,
            lead + passage.text,
            truncation="only_second",
            max_length=_WINDOW,
            stride=_OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_token_type_ids=True,
            split_special_tokens=True,
        )
        numbers = list(range(len(encoded["input_ids"])))
        for number in sorted({*numbers[: _MOST_WINDOWS // 2], *numbers[-_MOST_WINDOWS // 2 :]}):
            places = np.array(encoded["offset_mapping"][number]) - len(lead)
            places[[side != 1 for side in encoded.sequence_ids(number)]] = -1
            yield _Window(encoded["input_ids"][number], encoded["token_type_ids"][number], places)

    def _as_question(self, question: str) -> str:
        """With a capital and a question mark, as the model has seen them. Of a long one, its end."""
        places = self._tokenizer(question, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        question = question[places[-_LONGEST_QUESTION][0] :] if len(places) > _LONGEST_QUESTION else question
        return f"{question[:1].upper()}{question[1:].rstrip('?. ')}?"

    def _logits(self, windows: Sequence[_Window]) -> list[np.ndarray]:
        """Each token's, for the start and for the end of the answer. A window is padded alike in any batch."""
        by_length = defaultdict(list)
        for number, window in enumerate(windows):
            by_length[-(-len(window.tokens) // _PADDED_TO) * _PADDED_TO].append(number)
        found = {}
        for length, alike in by_length.items():
            for start in range(0, len(alike), _BATCH):
                batch = alike[start : start + _BATCH]
                rows = [{"input_ids": windows[at].tokens, "token_type_ids": windows[at].types} for at in batch]
                given = self._tokenizer.pad(rows, padding="max_length", max_length=length, return_tensors="pt")
                with torch.inference_mode():
                    out = self._network(**{name: given[name] for name in self._tokenizer.model_input_names})
                for at, both in zip(batch, torch.stack([out.start_logits, out.end_logits], 1).numpy(), strict=True):
                    found[at] = both[:, : len(windows[at].tokens)]
        return [found[number] for number in range(len(windows))]


def _chosen(passage: Passage, windows: Sequence[_Scored]) -> Located:
    """The span that answers, and the names that the reply adds to it."""
    text = passage.text

    def best_in(start: int, end: int) -> tuple[float, Span]:
        inside = [Span(max(start, each.start), min(end, each.end)) for each in passage.clauses]
        return _best(windows, [each for each in inside if each.start < each.end])

    found = {sentence: best_in(*sentence) for sentence in passage.sentences}
    sentence = _answering(passage, {sentence: margin for sentence, (margin, _) in found.items()})
    margin, span = found[sentence]
    if max(found.values())[0] < _needed(passage, span):
        # With no sign of a refusal, it may be an answer that the model has missed, or nonsense.
        return [] if passage.declines or (wording.speaks_of_knowing(text) and not passage.names) else None
    added = []
    if (
        margin >= _SURE
        and text[slice(*span)] not in passage.subjects
        and (joint := _JOINS.search(text, span.end, sentence.end))
    ):
        margin, more = best_in(joint.end(), sentence.end)
        added += (
            [more] if margin > _IN_THE_SAME_BREATH and (text[more.start].isupper() or more in passage.names) else []
        )
    for later, (margin, more) in found.items():
        is_known = any(more.start == name.start for name in passage.names)
        added += [more] if later > sentence and margin > _ENOUGH and is_known and _ADDS.search(text, *later) else []
    return [span, *added]


def _answering(passage: Passage, margins: dict[Span, float]) -> Span:
    """People answer first and then expand, so an early sentence wins if it is nearly as good as the best."""
    best = max(margins, key=margins.__getitem__)
    close = [each for each in margins if margins[each] > max(_AS_THE_FIRST, margins[best] - _LEAD_OF_A_LATER_ONE)]
    return next(iter([each for each in close if each in passage.to_the_point] or close), best)


def _needed(passage: Passage, span: Span) -> float:
    """It takes more to answer beside a refusal, unless the reply turns from that, or goes on to speak to the point."""
    if not passage.declines:
        return _ENOUGH
    clause = next((each for each in passage.clauses if each.start <= span.start < each.end), None)
    turns = clause and (_TURNS.match(passage.text, clause.start) or clause in passage.to_the_point)
    return _AFTER_A_TURN if turns else _SURE


def _best(windows: Sequence[_Scored], clauses: Sequence[Span]) -> tuple[float, Span]:
    return max((_best_span(*window, clauses) for window in windows if clauses), default=(-np.inf, Span(0, 0)))


def _best_span(window: _Window, logits: np.ndarray, clauses: Sequence[Span]) -> tuple[float, Span]:
    starts, ends = window.places[:, 0], window.places[:, 1]
    is_open = np.any([(start <= starts) & (starts < end) for start, end in clauses], axis=0) & (ends > starts)
    clause_of = np.searchsorted([clause.start for clause in clauses], starts, side="right")
    allowed = np.outer(is_open, is_open) & (clause_of[:, None] == clause_of)
    scores = np.where(np.tril(np.triu(allowed), _LONGEST_ANSWER), logits[0][:, None] + logits[1], -np.inf)
    first, last = divmod(int(scores.argmax()), len(scores))
    return float(scores.max() - logits[:, 0].sum()), Span(int(starts[first]), int(ends[last]))
