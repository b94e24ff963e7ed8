"""From what a user's system returns, or a prediction row holds, to an answer. No answer is ever shortened."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from missdiag_core.answers import FAILED, OK, Answer, Trace
from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.json_stream import DecimalText
from missdiag_core.datasets.formats.record import field_name
from missdiag_core.datasets.limits import MAX_EDGES, MAX_NESTING, BadRow
from missdiag_core.datasets.terms import GraphBuilder, text_of
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import fold
from missdiag_core.protocol.values import value_of
from missdiag_core.scoring.replies import READER_VERSION

MAX_ANSWERS = 10_000
MAX_ANSWER_CHARACTERS = 10_000
MAX_CHARACTERS = 1_000_000
"""Of a reply, of notes, and of all the answers together."""

_ERROR_KEY = re.compile(r"(errors?|err|exceptions?|traceback)(_?(message|msg|text|code|type))?")
_STATUS_KEY = re.compile(r"(http_?)?status(_?code)?")
_SUCCESS_KEYS = ("ok", "success")
_BAD_STATUS = re.compile(
    r"^[45]\d\d\b|error|fail|exception|time.?out|timed.?out|cancel|abort|crash|unavailable|unauthori|forbidden|"
    r"rate.?limit|too many requests"
)
_NO_ERROR = ("", "none", "null", "nan", "na", "n/a", "-", "false", "no", "0", "ok", "no error", "[]", "{}")
"""As a table's cell may say it."""
_DIVIDING_MARK = re.compile(r"[\n|;；、]|,\s|,(?=[^\W\d])")
_NUMBERS = ("whole", "decimal", "share")
_ALONE = 'Give the answers alone, as in ["a", "b"], or as {"answers": ["a", "b"], "notes": ...}'


@dataclass
class Retrieving(Answer):
    """An answer that names the triples it retrieved. The engine finds them in the graph, for `Trace.retrieved`."""

    triples: Sequence[Edge] = ()
    problem: str | None = None
    """Why what it gave cannot be read as triples. The answer still stands."""


def answer_from(result: Any) -> Answer:
    """The answer in a list of names, a reply, or a dict with `answers` or `text`; a failure if it reports one.

    Raises `BadRow` for whatever could be meant in two ways, since a guess would be scored.
    """
    if isinstance(result, Answer):
        if result.status == OK and result.error:
            return Answer([], status=FAILED, error=result.error)
        return replace(result, answers=_names(result.answers))
    if isinstance(result, str):
        result = {"text": result}
    if not isinstance(result, Mapping):
        return Answer(_names(result))
    if failure := reported_failure(result):
        return failure
    names, text = result.get("answers"), result.get("text")
    if names is None and text is None:
        raise BadRow("a dict that a system returns needs `answers` or `text`")
    answer = Answer(
        [] if names is None else _names(names),
        Trace(notes=notes) if (notes := _notes(result.get("notes"))) else None,
        text=None if text is None else _text(text, "the text", MAX_CHARACTERS),
        reader_version=READER_VERSION if names is None else None,
    )
    retrieved = result.get("retrieved")
    # A table has a blank cell where a row does not say.
    if pd.api.types.is_scalar(retrieved) and (pd.isna(retrieved) or retrieved == ""):
        return answer
    try:
        return Retrieving(**vars(answer), triples=_triples(retrieved))
    except BadRow as problem:
        return Retrieving(**vars(answer), problem=str(problem))


def reported_failure(fields: Mapping[Any, Any]) -> Answer | None:
    """The failure, if `fields` hold an error or a status that means one. Any answers beside it may be a fallback."""
    named = {field_name(key): _scalar(value) for key, value in fields.items()}
    signs = [key for key, value in named.items() if _is_failure(key, value)]
    if not signs:
        return None
    signs += [key for key in ("message", "detail") if _says_something(named.get(key))]
    said = "; ".join(f"{key}: {str(named[key]).strip() or type(named[key]).__name__}" for key in signs)
    if len(said) > MAX_ANSWER_CHARACTERS:
        # At a space, since half of a secret would not be recognised and taken out.
        said = f"{said[:MAX_ANSWER_CHARACTERS].rpartition(' ')[0]} ..."
    return Answer([], status=FAILED, error=f"the system reported {said}".encode(errors="replace").decode())


def _is_failure(key: str, value: Any) -> bool:
    if key in _SUCCESS_KEYS:
        return str(value).strip().lower() in ("false", "0")
    if _STATUS_KEY.fullmatch(key):
        # An enum's name says more than its number.
        texts = (str(each).strip().lower() for each in (value, getattr(value, "value", "")))
        parts = (reported_failure(value),) if isinstance(value, Mapping) else map(_BAD_STATUS.search, texts)
        return _says_something(value) and any(parts)
    return bool(_ERROR_KEY.fullmatch(key)) and _says_something(value)


def _says_something(value: Any, depth: int = 0) -> bool:
    if isinstance(value := _scalar(value), Mapping | list | tuple | set | np.ndarray) and depth < MAX_NESTING:
        items = value.values() if isinstance(value, Mapping) else value
        return any(_says_something(item, depth + 1) for item in items)
    return isinstance(value, BaseException) or str(value).strip().lower().removesuffix(".0") not in _NO_ERROR


def may_be_several(text: str) -> bool:
    """Whether a text that stands for a list of answers has a mark that divides names, and is no number or date."""
    return bool(_DIVIDING_MARK.search(text.strip())) and value_of(fold(text)) is None


def require_answers_alone(items: Sequence[Any]) -> None:
    """Raises `BadRow` if `items` seem to hold scores or metadata as well."""
    values = [float(item) if isinstance(item, DecimalText) else _scalar(item) for item in items]
    if any(isinstance(value, Mapping | list | tuple | set | np.ndarray) for value in values):
        raise BadRow(f"an answer must be text or a number, and these hold pairs, lists or dicts. {_ALONE}")
    kinds = list(map(_kind_of, values))
    # A tuple of unlike things is a record. In a list, ["Oslo", 1900] and [0.5, 0.9] are answers.
    is_record = isinstance(items, tuple) and len({"number" if kind in _NUMBERS else kind for kind in kinds}) > 1
    is_pair = len(kinds) == 2 and "text" in kinds and ("decimal" in kinds or "flag" in kinds)
    is_measured = all(isinstance(value, float) for value in values) and not isinstance(items, tuple)
    has_score = "share" in kinds and set(kinds) - {"share", "nothing"} and not is_measured
    if is_record or is_pair or (has_score and ("text" in kinds or len(kinds) == 2)):
        raise BadRow(
            f"this may be an answer with its confidence or other data. {_ALONE}. If each is an answer, write it as text"
        )


def _kind_of(value: Any) -> str:
    """A share is a number that could be a probability or a cosine."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "flag"
    if value is None or value != value:
        return "nothing"
    if isinstance(value, float | Decimal):
        return "share" if -1 <= value <= 1 else "decimal" if value % 1 else "whole"
    return "whole" if isinstance(value, int) else "other"


def within_limits(names: Iterable[Any]) -> list[str]:
    """The names as text. Raises `BadRow` if there are too many, or they are too long."""
    texts = [_text(name, "an answer", MAX_ANSWER_CHARACTERS) for name in islice(names, MAX_ANSWERS + 1)]
    if len(texts) > MAX_ANSWERS:
        raise BadRow(f"there are more answers than the limit of {MAX_ANSWERS:,}")
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise BadRow(f"the answers together are longer than the limit of {MAX_CHARACTERS:,} characters")
    return texts


def _names(given: Any) -> list[str]:
    if isinstance(given, pd.DataFrame):
        if len(given.columns) > 1:
            raise BadRow(f"a DataFrame of answers needs one column, not {len(given.columns)}: return df[COLUMN]")
        given = given.iloc[:, 0] if len(given.columns) else []
    if isinstance(given, str):
        if may_be_several(given) or unpack(given) is not given:
            raise BadRow("`answers` is a text that may hold several. Return a list, or return the text as `text`")
        given = [given]
    _require_list(given)
    items = given if isinstance(given, tuple) else list(islice(given, MAX_ANSWERS + 1))
    require_answers_alone(items)
    names = within_limits(items)
    if items and all(_kind_of(_scalar(item)) == "nothing" for item in items):
        raise BadRow("the answers hold nothing but None. For no answer, return []")
    # A set's order differs from process to process, and Hits@1 would with it.
    return sorted(names) if isinstance(given, set | frozenset) else names


def _require_list(given: Any) -> None:
    """Much else can be iterated. An HTTP response with no body would pass for an empty list."""
    kind = type(given).__name__
    expected = f"expected a list of answers, a reply's text or a dict, not {kind}"
    if given is None:
        raise BadRow(f"{expected}. For no answer, return []")
    if isinstance(given, pd.Series):
        is_scores = given.name in ("count", "proportion") or (given.dtype.kind == "f" and given.between(0, 1).all())
        if is_scores and len(given) and given.index.inferred_type == "string":
            raise BadRow("a Series of scores by name is no list of answers: return its index, or else list(series)")
    elif any(hasattr(given, name) for name in ("status_code", "status", "read")):
        raise BadRow(f"{expected}. Check the response's status, and return the answers in its body")
    elif hasattr(given, "_fields") and isinstance(given, tuple):
        raise BadRow(f"{expected}, which is a named tuple. {_ALONE}")
    elif not isinstance(given, Iterable) or isinstance(given, Mapping | bytes | bytearray | memoryview):
        raise BadRow(expected)


def _text(value: Any, what: str, longest: int) -> str:
    text = text_of(value if type(value) is str else _scalar(value), what)
    if len(text) > longest:
        raise BadRow(f"{what} has {len(text):,} characters, and the limit is {longest:,}")
    return text


def _scalar(value: Any) -> Any:
    """Python's own value for one of NumPy, pandas or torch."""
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.floating):
        return float(str(value))  # float32's 0.1 would otherwise gain digits
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _notes(given: Any) -> str:
    if not pd.api.types.is_scalar(given) or isinstance(given, bytes):
        try:
            given = json.dumps(given, ensure_ascii=False, default=str)
        except (TypeError, ValueError):
            given = str(given)
    return _text(given, "`notes`", MAX_CHARACTERS)


def _triples(given: Any) -> list[Edge]:
    """In any form that a question's own triples may have."""
    triples = _as_lists(given.to_numpy() if isinstance(given, pd.DataFrame) else given)
    return list(GraphBuilder(allow_empty_tail=True).evidence(triples, "`retrieved`"))


def _as_lists(value: Any, depth: int = 0) -> Any:
    value = _scalar(value)
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or depth > MAX_NESTING:
        return value
    items = [item if type(item) is str else _as_lists(item, depth + 1) for item in islice(value, MAX_EDGES + 1)]
    return sorted(items, key=str) if isinstance(value, set | frozenset) else items
