"""Reading why a chat server gave no answer, whatever shape its error has, and what would help."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from missdiag_core.rate_limits import retry_after


class Cause(Enum):
    ACCESS = auto()
    """The key, the address or the model's name."""
    QUOTA = auto()
    """Credit or a daily allowance is spent."""
    RATE = auto()
    ROOM = auto()
    """The prompt and the reply's budget are together more than one request may have."""
    CROWDED = auto()
    """llama.cpp's requests have together filled a cache that they share."""
    CONTENT = auto()
    """A filter objects to this prompt or its reply."""
    PASSING = auto()
    """Asking again may help."""
    OTHER = auto()


class Refusal(Exception):
    """Its text is the server's own, and may hold a secret."""

    def __init__(self, message: str, cause: Cause, status: int = 0, codes: str = "", wait: float = 0) -> None:
        super().__init__(message)
        self.cause, self.status = cause, status
        self.words = f"{message} {codes}"
        """With the error's codes and the names of parameters."""
        self.wait = wait
        """The seconds after which the server wants to be asked again; 0 if it does not say."""


_MESSAGE_FIELDS = ("error", "errors", "message", "detail", "msg", "loc", "raw")
# These repeat the request, whose words say nothing about the error.
_ECHO_FIELDS = ("input", "flagged_input", "body", "request", "messages", "prompt")

_CROWDED = re.compile(r"context size has been exceeded", re.I)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|maximum (model |context |prompt )?length|(prompt|input) is too long"
    r"|exceeds the maximum number of tokens|reduce the length of the messages|range of max_tokens"
    r"|max_(completion_|new_|output_)?tokens\b.{0,40}(too large|less than|at most|exceed|<=|\d > \d)",
    re.I,
)
_EXCESS = re.compile(r"exceed|too (long|large)|(longer|larger|greater) than|maximum|<=", re.I)
# More tokens than a whole minute allows, so no wait would help.
_OVER_THE_RATE = re.compile(r"request too large", re.I)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credit)|credit balance is too low|spend(ing)?[ _](limit|cap)|API usage limit"
    r"|key limit exceeded|budget (has been )?exceeded|余额不足",
    re.I,
)
# Not "quota" or "billing": Gemini and Groq say both of a limit that lasts a minute.
_LONG_LIMIT = re.compile(r"per.?(day|week|month)|daily|weekly|monthly|limit: 0(?![\d.])", re.I)
_FLAGGED = re.compile(r"moderation|flagged|content[ _](filter|policy|management)", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|pass a valid API key|incorrect API key", re.I)

_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)", re.I)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def read_refusal(status: int, body: Any, headers: Mapping[str, str]) -> Refusal:
    """`body` is text or parsed JSON. OpenRouter sends 200 before the model starts, and the real status inside."""
    fields = list(_fields(body))
    if status < 400:
        given = (text for name, text in fields if name == "code" and re.fullmatch(r"[45]\d\d", text))
        status = int(next(given, 500))
    said = [text for name, text in fields if name in _MESSAGE_FIELDS] or [text for _, text in fields]
    message = f"error {status}: {': '.join(dict.fromkeys(said)) or 'no reason given'}"
    codes = " ".join(text for _, text in fields if text not in said)
    wait = retry_after(headers) or _wait_in_words(message)
    return Refusal(message, _cause(status, f"{message} {codes}", wait), status, codes, wait)


def _cause(status: int, words: str, wait: float) -> Cause:
    if _CROWDED.search(words):
        return Cause.CROWDED
    if status == 413 or (status == 429 and _OVER_THE_RATE.search(words)):
        return Cause.ROOM
    if status in (400, 403) and _FLAGGED.search(words):
        return Cause.CONTENT
    if status < 500 and _NO_CREDIT.search(words) and not (status == 402 and wait):
        return Cause.QUOTA
    if status == 402:
        return Cause.RATE if wait else Cause.QUOTA
    if status == 429:
        return Cause.QUOTA if _LONG_LIMIT.search(words) else Cause.RATE
    if status in (401, 403, 404) or (status == 400 and _BAD_KEY.search(words)):
        return Cause.ACCESS
    if _OVERFLOW.search(words) and (status < 500 or _EXCESS.search(words)):
        return Cause.ROOM
    return Cause.PASSING if status >= 500 or status in (408, 409) else Cause.OTHER


def _fields(value: Any, name: str = "message") -> Iterator[tuple[str, str]]:
    """Each plain value with its name. A proxy may pass on the JSON of the server behind it as text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _ECHO_FIELDS:
                yield from _fields(item, key)
    elif isinstance(value, list) and name == "loc":
        yield name, ".".join(map(str, value))
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif value is not None and (text := str(value).strip()):
        title = re.search(r"<title>([^<]+)</title>", text, re.I)
        yield name, title[1] if title else text


def _wait_in_words(message: str) -> float:
    """As in "Please try again in 1m7.5s"."""
    found = _WAIT.search(message)
    parts = re.findall(r"([\d.]+) ?(ms|[hms])", found[1].lower()) if found else []
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
