"""Each stored answer as three shares that add up to 1: right, wrong and declined."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.text import name_key, normalise
from missdiag_core.scoring.matching import match_exactly, misled_by
from missdiag_core.scoring.replies.wording import declines, is_no_answer
from missdiag_core.stats.statistics import Array
from missdiag_core.store.codecs import version_of
from missdiag_core.store.queries import Axes, Queries
from missdiag_core.wording import DECLINED, MISLED, RIGHT, WRONG

NO_EVIDENCE = ("answer_removed", "disconnected")
"""The evidence states in which a right answer counts as `UNSUPPORTED`."""


class Share(NamedTuple):
    """Stands where a metric's name can."""

    part: str
    """`RIGHT`, `WRONG`, `DECLINED` or `MISLED`."""
    semantic: bool


def shares_by_graph(queries: Queries, axes: Axes, precision: Array, semantic: bool) -> dict[str, Array]:
    """For each part, systems × graphs, as is the stored `precision`, which is NaN where there is none.

    The right share is the precision. Names are matched again only where that is not stored, or does not tell.
    """
    right, declined = precision.copy(), np.zeros_like(precision)
    silent = queries.empty_answers(axes)
    declined[silent["system"], silent["graph"]] = 1
    refusals = set(filter(_sounds_like_a_refusal, queries.first_unread_names()))
    rows = queries.answers_in_doubt(axes, queries.partly_scored("precision"), list(refusals), semantic)
    unpack = queries.unpacker(list(rows["id"].unique()))
    for instance_id, of_instance in rows.groupby("id"):
        instance = unpack(str(instance_id))
        judge = cache(lambda names, equivalents, instance=instance: _right(instance, names, equivalents))
        for row in of_instance.itertuples():
            right[row.system, row.graph] = share = judge(tuple(row.answers), row.equivalents if semantic else 0)
            if row.is_unread and not share and _only_refusals(instance, row.answers):
                declined[row.system, row.graph] = 1
    wrong = 1 - right - declined
    misled = np.minimum(wrong, _misled(queries, axes, right.shape))
    return {RIGHT: right, WRONG: wrong, DECLINED: np.where(np.isnan(right), np.nan, declined), MISLED: misled}


def _misled(queries: Queries, axes: Axes, shape: tuple[int, ...]) -> Array:
    """The share of each answer's names that are wrong, and of a node that only an added edge brought in."""
    shares, rows = np.zeros(shape), queries.answers_beside_additions(axes)
    # A large graph is slow to unpack.
    named = [_names_any(row.answers, chain(*row.added, *row.added_ids)) for row in rows.itertuples()]
    rows = rows.loc[np.array(named, bool)]
    unpack = queries.unpacker(list(rows["id"].unique()))
    for instance_id, of_instance in rows.groupby("id"):
        instance = unpack(str(instance_id))
        for row in of_instance.itertuples():
            version = version_of(instance, row.removed, row.added, row.added_ids, reached=row.reached)
            match = match_exactly(row.answers, instance.gold)
            shares[row.system, row.graph] = len(misled_by(version, match)) / len(match.predicted)
    return shares


def _names_any(answers: Iterable[str], names: Iterable[str]) -> bool:
    return not set(map(name_key, filter(str.strip, answers))).isdisjoint(map(name_key, names))


def _right(instance: Instance, answers: Sequence[str], equivalents: int) -> float:
    match = match_exactly(answers, instance.gold)
    return min(1, (len(match.exact) + equivalents) / max(1, len(match.predicted)))


def _sounds_like_a_refusal(name: str) -> bool:
    return is_no_answer(name) or declines(name)


def _only_refusals(instance: Instance, answers: Sequence[str]) -> bool:
    """A list of names is stored unread, so it may be ["I don't know"]. That is a name only if a node has it."""
    names = [name for name in answers if name.strip()]
    if not names or not all(map(_sounds_like_a_refusal, names)):
        return False
    return {normalise(instance.label(node)) for node in instance.nodes}.isdisjoint(map(normalise, names))
