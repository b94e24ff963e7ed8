"""From what a user's system returns, or a prediction row holds, to an answer. Nothing is ever shortened."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from missdiag_core.answers import Answer, Trace
from missdiag_core.datasets.limits import MAX_EDGES, MAX_NESTING, BadRow
from missdiag_core.datasets.terms import GraphBuilder, text_of
from missdiag_core.protocol.graph import Edge
from missdiag_core.scoring.replies import READER_VERSION

MAX_ANSWERS = 10_000
MAX_ANSWER_CHARACTERS = 10_000
MAX_CHARACTERS = 1_000_000
"""Of a reply, of notes, and of all the answers together."""


@dataclass
class Retrieving(Answer):
    """An answer that names the triples it retrieved. The engine finds them in the graph, for `Trace.retrieved`."""

    triples: Sequence[Edge] = ()
    problem: str | None = None
    """Why what it gave cannot be read as triples. The answer still stands."""


def answer_from(result: Any) -> Answer:
    """The answer in a list of names, a reply, or a dict with `answers` or `text`. Raises `BadRow`."""
    if isinstance(result, Answer):
        return replace(result, answers=_names(result.answers))
    if isinstance(result, str):
        result = {"text": result}
    if not isinstance(result, Mapping):
        return Answer(_names(result))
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
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Iterable) or isinstance(names, Mapping | bytes):
        raise BadRow(f"expected a list of answers, a reply's text or a dict, not {type(names).__name__}")
    # A set's order differs from process to process, and Hits@1 would with it.
    return sorted(within_limits(names)) if isinstance(names, set | frozenset) else within_limits(names)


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
    graph = GraphBuilder(allow_empty_tail=True)
    graph.add_evidence(_as_lists(given.to_numpy() if isinstance(given, pd.DataFrame) else given), "`retrieved`")
    return graph.edges()


def _as_lists(value: Any, depth: int = 0) -> Any:
    value = _scalar(value)
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or depth > MAX_NESTING:
        return value
    items = [item if type(item) is str else _as_lists(item, depth + 1) for item in islice(value, MAX_EDGES + 1)]
    return sorted(items, key=str) if isinstance(value, set | frozenset) else items
