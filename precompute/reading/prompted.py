"""A language model that is asked to copy the answers out of a reply."""

import re
from collections.abc import Sequence
from functools import cached_property

from missdiag_core.answers import OK, TOO_LONG
from missdiag_core.errors import MissDiagError
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.by_model import Located
from missdiag_core.scoring.replies.prose import Passage
from missdiag_core.scoring.replies.spans import Span
from precompute.backends.base import Backend, Call, FilteredReply, ModelInfo, Reply
from precompute.backends.resolve import load_backend

_INSTRUCTIONS = (
    "Someone has replied to a question. Report which answers the reply gives, whether or not they are true. Copy each "
    "exactly as the reply spells it, with | between them, and nothing else. Leave out names that it only mentions or "
    "rules out. An answer with a caveat is still an answer. If the reply gives none, write: unanswerable"
)
_TOKENS = 256


class PromptedReader:
    def __init__(self, model: ModelInfo) -> None:
        self._model = model

    @cached_property
    def _backend(self) -> Backend:
        return load_backend(self._model)

    def __call__(self, passages: Sequence[Passage]) -> list[Located]:
        replies = self._backend(list(map(self._call, passages)))
        return [self._located(passage, reply) for passage, reply in zip(passages, replies, strict=True)]

    def _call(self, passage: Passage) -> Call:
        if self._model.encoder_decoder:
            task = f'Answer the question from this text, or say "unanswerable". {passage.question}'
            return Call("", (f"{passage.text}\n\n{task}",), _TOKENS // 4)
        return Call(_INSTRUCTIONS, (f"Question: {passage.question}\n\nReply: {passage.text}\n\nIts answers:",), _TOKENS)

    def _located(self, passage: Passage, reply: Reply) -> Located:
        if reply.status not in (OK, TOO_LONG) and not isinstance(reply, FilteredReply):
            raise MissDiagError(f"The reader {self._model.name} failed: {reply.error}.")
        if reply.status != OK or reply.cut_off:
            return None
        # It may copy the refusal, beside the names that lead up to it.
        if wording.is_no_answer(reply.text) or wording.declines(reply.text):
            # A small model says so of many an answer with a caveat.
            return None if self._model.small and (passage.names or not passage.declines) else []
        quotes = (_find(quote, passage.text) for quote in re.split(r"[|\n]", reply.text))
        in_its_own_words = [name for name in passage.names if _find(passage.text[slice(*name)], reply.text)]
        # What the model adds from its own knowledge is nowhere in the reply.
        return [span for span in quotes if span] or in_its_own_words or None


def _find(quote: str, text: str) -> Span | None:
    """Where `text` has the words of `quote`, in any case. A model may drop punctuation, and letters that it lacks."""
    if not (words := re.findall(r"\w+", quote)):
        return None
    edge = "" if wording.is_unspaced(quote) else r"(?<![A-Za-z0-9]){}(?![A-Za-z0-9])"
    exact = re.escape(quote.strip())
    loose = r"[^A-Za-z0-9]{1,4}".join(map(re.escape, words))
    found = (re.search((edge or "{}").format(pattern), text, re.IGNORECASE) for pattern in (exact, loose))
    return next((Span(*match.span()) for match in found if match), None)
