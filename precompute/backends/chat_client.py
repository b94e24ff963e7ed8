"""One request to a chat server: sending it in a way that the server takes, and saying why it failed."""

import os
from collections.abc import Callable
from threading import Lock
from typing import Any, cast

import openai

from missdiag_core.answers import FAILED, TOO_LONG
from missdiag_core.errors import MissDiagError
from missdiag_core.rate_limits import PATIENCE, RateLimiter
from precompute.backends.base import RESUME, Call, ModelInfo
from precompute.backends.completion import SPENT_ON_THINKING, Completion, read_completion
from precompute.backends.dialect import Dialect
from precompute.backends.refusal import Cause, Refusal, read_refusal

_FIRST_RETRY, _LONGEST_RETRY = 0.5, 8
# Only a call that is refused while others are answered gets this far.
_MOST_RATE_LIMITS = 20


class Unanswered(Exception):
    """A request that gave no completion. `status` is that of the reply."""

    def __init__(self, message: str, status: str = FAILED) -> None:
        super().__init__(message)
        self.status = status


class Crowded(Unanswered):
    """The server had no room beside its other requests, which says nothing about this prompt."""


class Filtered(Unanswered):
    """A filter objects to this prompt or its reply, which says nothing about the server."""


class ChatClient:
    """Safe to share among threads. It does its own retrying, since the library goes by the status alone."""

    def __init__(self, model: ModelInfo, warn: Callable[[str], None]) -> None:
        self._model, self._warn = model, warn
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise MissDiagError("OPENAI_API_KEY holds characters that a key cannot have.")
        self._client = openai.OpenAI(
            base_url=model.base_url, api_key=self._key or "none", timeout=model.timeout, max_retries=0
        )
        self.dialect = Dialect(model)
        self._learning = Lock()
        self._limiter = RateLimiter()

    def complete(self, call: Call) -> Completion:
        """Raises `Unanswered` if this call fails, and `MissDiagError` if every call would."""
        dialect, retried, limited = self.dialect, 0, 0
        while True:
            pauses = self._limiter.wait_for_turn()
            try:
                completion = self._send(call, dialect)
            except Refusal as refusal:
                if "model output limit was reached" in refusal.words:
                    return SPENT_ON_THINKING
                if refusal.cause == Cause.RATE and limited < _MOST_RATE_LIMITS:
                    limited += 1
                    self._slow_down(pauses, refusal)
                elif following := dialect.after_refusal(call, refusal):
                    dialect = following
                elif refusal.cause in (Cause.PASSING, Cause.CROWDED) and retried < self._model.retries:
                    self._limiter.sleep(min(refusal.wait, PATIENCE) or min(_FIRST_RETRY * 2**retried, _LONGEST_RETRY))
                    retried += 1
                else:
                    raise self._failure(refusal) from None
            else:
                self._limiter.speed_up()
                self._learn(dialect)
                return completion

    def describe(self, problem: object) -> str:
        """One short line that can be stored. Some servers echo the key in their errors."""
        message = str(problem).encode(errors="replace").decode()
        message = message.replace(self._key, "[key]") if self._key else message
        return " ".join(self._model.secrets.scrubbed(message).split())[:300].rstrip(".")

    def close(self) -> None:
        self._limiter.close()

    def _send(self, call: Call, dialect: Dialect) -> Completion:
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model.name,
                messages=cast("Any", dialect.messages(call)),
                extra_body=dialect.parameters(call),
            )
        except openai.APIStatusError as error:
            # The exception's own text has the server's message only where that is in OpenAI's shape.
            raise read_refusal(error.status_code, error.body, error.response.headers) from None
        except openai.APITimeoutError:
            raise Refusal(f"no reply within {self._model.timeout:g} s. Raise timeout", Cause.PASSING) from None
        except openai.APIError as error:
            raise Refusal(str(error), Cause.PASSING) from None
        return read_completion(response.content.decode("utf-8-sig", "replace"), response.headers, call.max_tokens)

    def _slow_down(self, pauses: int, refusal: Refusal) -> None:
        if not self._limiter.slow_down(pauses, refusal.wait):
            raise MissDiagError(
                f"{self._model.base_url} limits {self._model.name!r} for more than {PATIENCE // 60} minutes "
                f"({self.describe(refusal)}). {RESUME}"
            ) from None
        self._warn("has reached its server's rate limit, so the run slows down.")

    def _failure(self, refusal: Refusal) -> Exception:
        said, url, name = self.describe(refusal), self._model.base_url, self._model.name
        match refusal.cause:
            # Where the key has been good for other prompts, it is this one that is forbidden.
            case Cause.ACCESS if not (refusal.status == 403 and self.dialect.proven):
                return MissDiagError(
                    f"{url} refuses {name!r}: {said}. Check the address, the model's name and OPENAI_API_KEY."
                )
            case Cause.QUOTA:
                return MissDiagError(f"{url}: the quota or credit for {name!r} is spent ({said}). {RESUME}")
            case Cause.ROOM:
                return Unanswered(said, TOO_LONG)
            case Cause.CROWDED:
                return Crowded(f"{said}. Lower concurrency, or give the server a larger context")
            case Cause.CONTENT:
                return Filtered(said)
        return Unanswered(said)

    def _learn(self, dialect: Dialect) -> None:
        """Only what led to an answer is kept: a refusal may have had another cause."""
        with self._learning:
            self.dialect = Dialect(self._model, self.dialect.given_up | dialect.given_up, proven=True)
        if "temperature" in dialect.given_up:
            self._warn("takes no temperature, so its replies are sampled and another run would give other numbers.")
