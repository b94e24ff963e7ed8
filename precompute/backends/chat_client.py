"""One request to a chat server: sending it in a way that the server takes, and saying why it failed."""

import json
import os
import re
from collections.abc import Callable
from threading import Lock
from typing import Any, cast

import openai

from missdiag_core.answers import FAILED, TOO_LONG
from missdiag_core.errors import MissDiagError
from precompute.backends.base import Call, ModelInfo
from precompute.backends.completion import SPENT_ON_THINKING, Completion, read_completion
from precompute.backends.dialect import Dialect

# llama.cpp's words when the requests that it is serving have together filled a cache that they share.
_CROWDED = re.compile(r"context size has been exceeded", re.I)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (model |context )?length|(prompt|input) is too long"
    r"|exceeds the maximum number of tokens",
    re.I,
)
_EXCESS = re.compile(r"exceed|too (long|large)|(longer|larger|greater) than|maximum", re.I)


class Unanswered(Exception):
    """A request that gave no completion. `status` is that of the reply."""

    def __init__(self, message: str, status: str = FAILED) -> None:
        super().__init__(message)
        self.status = status


class Crowded(Unanswered):
    """The server had no room beside its other requests, which says nothing about this prompt."""


class ChatClient:
    """Safe to share among threads. Time-outs, 429 and 5xx are retried with back-off, and Retry-After is honoured."""

    def __init__(self, model: ModelInfo, warn: Callable[[str], None]) -> None:
        self._model, self._warn = model, warn
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise MissDiagError("OPENAI_API_KEY holds characters that a key cannot have.")
        self._client = openai.OpenAI(
            base_url=model.base_url, api_key=self._key or "none", timeout=model.timeout, max_retries=model.retries
        )
        self.dialect = Dialect(model)
        self._learning = Lock()

    def complete(self, call: Call) -> Completion:
        """Raises `Unanswered` if this call fails, and `MissDiagError` if every call would."""
        dialect = self.dialect
        while True:
            try:
                completion = self._send(call, dialect)
            except (openai.AuthenticationError, openai.PermissionDeniedError, openai.NotFoundError) as error:
                raise MissDiagError(
                    f"{self._model.base_url} refuses {self._model.name!r}: {self.describe(error)}. "
                    "Check the address, the model's name and OPENAI_API_KEY."
                ) from None
            except openai.APITimeoutError:
                raise Unanswered(f"no reply within {self._model.timeout:g} s. Raise timeout") from None
            except openai.APIError as error:
                if "model output limit was reached" in str(error):
                    return SPENT_ON_THINKING
                dialect = self._after(error, call, dialect)
            else:
                self._learn(dialect)
                return completion

    def describe(self, problem: object) -> str:
        """One short line. Some servers echo the key in their errors."""
        message = str(problem).replace(self._key, "[key]") if self._key else str(problem)
        return " ".join(self._model.secrets.scrubbed(message).split())[:300].rstrip(".")

    def _send(self, call: Call, dialect: Dialect) -> Completion:
        response = self._client.chat.completions.with_raw_response.create(
            model=self._model.name, messages=cast("Any", dialect.messages(call)), extra_body=dialect.parameters(call)
        )
        try:
            return read_completion(json.loads(response.content))
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Unanswered("the server's response is not a chat completion") from None

    def _after(self, error: openai.APIError, call: Call, dialect: Dialect) -> Dialect:
        """The dialect to try next. Raises `Unanswered` if no other would help."""
        status, message = getattr(error, "status_code", 0), str(error)
        if _CROWDED.search(message):
            raise Crowded(f"{self.describe(error)}. Lower concurrency, or give the server a larger context") from None
        if status in (400, 413, 422, 500):
            if _OVERFLOW.search(message) and (status != 500 or _EXCESS.search(message)):
                raise Unanswered(self.describe(error), TOO_LONG) from None
            if following := dialect.after_refusal(call, status, message):
                return following
        raise Unanswered(self.describe(error)) from None

    def _learn(self, dialect: Dialect) -> None:
        """Only what led to an answer is kept: a refusal may have had another cause."""
        with self._learning:
            self.dialect = Dialect(self._model, self.dialect.given_up | dialect.given_up, proven=True)
        if "temperature" in dialect.given_up:
            self._warn("takes no temperature, so its replies are sampled and another run would give other numbers.")
