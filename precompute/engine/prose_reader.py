"""The model that reads prose in a run: which it is, loading it only when it is needed, and never asking it twice."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, FAILED, OK, Answer
from missdiag_core.datasets.limits import BadRow
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.hashing import digest
from missdiag_core.returned import within_limits
from missdiag_core.scoring.replies import DEFAULT_READER, NO_READER, READER_VERSION, Reading, ReplyReader, read_prose
from missdiag_core.scoring.replies.by_model import Located, Locator
from missdiag_core.scoring.replies.prose import Passage
from missdiag_core.scoring.replies.spans import Span
from precompute.backends.resolve import has_torch, require_torch, resolve_model, scoring_settings
from precompute.backends.weights import model_files
from precompute.contract import Asked
from precompute.engine.cache import CallStore
from precompute.reading.prompted import PromptedReader

# By commit, since both are part of READER_VERSION.
_ENGLISH = DEFAULT_READER, "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4"
_OTHER_LANGUAGES = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
_BATCH = 16
_LONGEST_WAIT = 0.25
"""The seconds for which a reply waits for others to fill the reader's batch."""


class ProseReader:
    def __init__(self, name: str, locate: Locator | None) -> None:
        self.name, self._locate = name, locate
        """As it is stored with each answer that it has read."""
        self._found: dict[str, Located] = {}
        self._stored: tuple[CallStore, Mapping[str, str]] | None = None
        self._key = digest("reader", name, READER_VERSION)

    @classmethod
    def named(cls, name: str | None = None, defaults: Mapping[str, Any] | None = None) -> Self:
        """The reader of `--reader`, run by those of the systems' `defaults` that are a model's. Nothing is loaded."""
        if name in (None, "default", DEFAULT_READER):
            if name:
                require_torch("Reading prose")
            return cls(DEFAULT_READER, _by_default_models) if has_torch() else cls(NO_READER, None)
        assert name
        settings = scoring_settings(defaults or {}, "The reader")
        if not settings.base_url and settings.backend != "openai":
            require_torch(f"Reading with {name}")
            folder, revision = model_files(name)
            if any(b"ForQuestionAnswering" in config.read_bytes() for config in folder.glob("config.json")):
                shown = folder.resolve().name if Path(name).expanduser().is_dir() else name
                return cls(f"{shown} ({revision[:12]})", lambda passages: _extractive(name, revision)(passages))
        model = resolve_model(name, settings)
        return cls(f"{model.name} ({model.key[:12]})", PromptedReader(model))

    def read(self, readings: Sequence[Reading], store: CallStore | None = None) -> list[Reading]:
        """`readings`, with their prose read if there is a model. `store` keeps what it finds for later runs."""
        if not self._locate:
            return list(readings)
        return read_prose(readings, lambda passages: self._located(passages, store))

    def _located(self, passages: Sequence[Passage], store: CallStore | None) -> list[Located]:
        assert self._locate
        if store and not (self._stored and self._stored[0] is store):
            self._stored = store, store.replies_of(self._key)
        keys = {passage: digest(self._key, passage) for passage in passages}
        for key in keys.values():
            if key not in self._found and self._stored and (reply := self._stored[1].get(key)):
                spans = json.loads(json.loads(reply)["text"])
                self._found[key] = spans and [Span(*span) for span in spans]
        if new := [passage for passage, key in keys.items() if key not in self._found]:
            for passage, spans in zip(new, self._locate(new), strict=True):
                self._found[keys[passage]] = spans
                if store:
                    store.add_call(self._key, keys[passage], "", json.dumps({"text": json.dumps(spans)}), False)
        return [self._found[keys[passage]] for passage in passages]


def _by_default_models(passages: Sequence[Passage]) -> list[Located]:
    from precompute.backends.encoder import shared_encoder
    from precompute.reading.multilingual import MultilingualReader, is_english

    found: dict[Passage, Located] = {}
    if english := list(filter(is_english, passages)):
        found.update(zip(english, _extractive(*_ENGLISH)(english), strict=True))
    if others := [passage for passage in passages if passage not in found]:
        found.update(zip(others, MultilingualReader(shared_encoder(*_OTHER_LANGUAGES))(others), strict=True))
    return [found[passage] for passage in passages]


@cache
def _extractive(name: str, revision: str | None) -> Locator:
    from precompute.reading.extractive import ExtractiveReader

    return ExtractiveReader(name, model_files(name, revision)[0])


# Reading the replies that systems give, as they come.


def with_readings(
    batches: Iterable[list[tuple[Asked, Answer]]], reader: ProseReader, calls: CallStore | None
) -> Iterator[list[tuple[Asked, Answer]]]:
    """Each answer with its `reading` set, and with its answers if it is a reply that has yet to be read."""
    waiting: list[tuple[Asked, Answer, Reading]] = []
    began = time.perf_counter()
    for batch in batches:
        done = []
        for each, answer in batch:
            if answer.status != OK or answer.reading:
                done.append((each, answer))
            elif answer.reader_version is None:
                done.append((each, replace(answer, reading=ANSWERED if answer.answers else ABSTAINED)))
            elif (reading := ReplyReader.of(each.version.extended).read(answer.text or "", answer.truncated)).prose:
                waiting.append((each, answer, reading))
            else:
                done.append((each, _as_read(answer, reading, None)))
        is_due = len(waiting) >= _BATCH or time.perf_counter() - began > _LONGEST_WAIT
        yield done
        if is_due:
            yield from _by_model(waiting, reader, calls)
            waiting = []
        if not waiting:
            began = time.perf_counter()
    yield from _by_model(waiting, reader, calls)


def _by_model(
    waiting: Sequence[tuple[Asked, Answer, Reading]], reader: ProseReader, calls: CallStore | None
) -> Iterator[list[tuple[Asked, Answer]]]:
    for start in range(0, len(waiting), _BATCH):
        part = waiting[start : start + _BATCH]
        try:
            readings = reader.read([reading for *_, reading in part], calls)
        except MissDiagError as error:
            # The replies may have been paid for, so they are stored all the same.
            yield [(each, _as_read(answer, reading, NO_READER)) for each, answer, reading in waiting[start:]]
            rescore = "missdiag rescore" if reader.name == DEFAULT_READER else "missdiag rescore --reader"
            advice = f"The replies so far are stored. Mend that, read them with `{rescore}`, and run again."
            raise MissDiagError(f"{error} {advice}") from error
        yield [
            (each, _as_read(answer, now, reader.name)) for (each, answer, _), now in zip(part, readings, strict=True)
        ]


def _as_read(answer: Answer, reading: Reading, model: str | None) -> Answer:
    if reading.state == CUT_OFF:
        cause = "was cut off" if answer.truncated else "ends inside its reasoning,"
        cure = "raise max_tokens" if answer.truncated else "raise the model's own limit on tokens"
        return Answer([], status=CUT_OFF, error=f"the reply {cause} before any answer: {cure}")
    try:
        within_limits(reading.answers)
    except BadRow as problem:
        return Answer([], status=FAILED, error=f"in the reply, {problem}")
    return replace(answer, answers=reading.answers, reading=reading.state, reader=model)
