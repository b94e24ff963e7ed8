"""What systems said, answer by answer. Each query starts from outcomes, so an answer to a probe is never among them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from missdiag_core.store.reader import Reader
from missdiag_core.store.schema import BY_ANSWER, SHOWN

_BY_CONDITION = "USING (dataset, instance_id, operator, severity, draw)"
_CHOSEN = f"""(
    SELECT outcomes.*, removed, added, added_ids, shuffle, evidence, answer_present
    FROM outcomes JOIN included USING (instance_id, operator) JOIN conditions {_BY_CONDITION}
    WHERE {SHOWN}
) JOIN answers said {BY_ANSWER}"""


class Selection(NamedTuple):
    """Which outcomes to read."""

    dataset: str
    severity: float
    draws: Mapping[str, int]
    """The systems, each with its number of draws."""
    included: pd.DataFrame
    """Pairs of `instance_id` and `operator`, which may be `complete`."""


def _read(reader: Reader, selection: Selection, sql: str, *more: Any) -> pd.DataFrame:
    dataset, severity, draws, included = selection
    return reader.frame(sql, dataset, severity, list(draws), list(draws.values()), *more, included=included)


def answers_without_gold(reader: Reader, selection: Selection) -> pd.DataFrame:
    """The `answers` on complete graphs and on those that lost every gold answer, each with its system and place."""
    sql = f"""
        SELECT system, operator, instance_id, draw, answers FROM {_CHOSEN}
        WHERE operator = 'complete' OR (NOT answer_present AND evidence <> 'unaligned')
    """
    return _read(reader, selection, sql)


def retrievals(reader: Reader, selection: Selection) -> pd.DataFrame:
    """The answers whose trace says what was retrieved.

    The columns are `system`, `operator`, `instance_id`, `answers`, `retrieved`, those of the version, and `equivalent`:
    the gold answers that only semantic matching found.
    """
    sql = f"""
        SELECT system, operator, instance_id, answers, removed, added, added_ids, shuffle,
               (trace -> '$.retrieved')::INTEGER[] AS retrieved,
               coalesce(equivalent, []) AS equivalent
        FROM {_CHOSEN} JOIN traces {BY_ANSWER} LEFT JOIN (
            SELECT dataset, system, instance_id, graph_key, variant, list(gold) AS equivalent
            FROM equivalents WHERE dataset = $1 GROUP BY ALL
        ) {BY_ANSWER}
        WHERE retrieved IS NOT NULL
    """
    return _read(reader, selection, sql)


def changes(reader: Reader, dataset: str) -> pd.DataFrame:
    """By system, over every severity and draw: how its answers compare with those on the complete graphs.

    `changed` counts the removals after which it gave other answers, in whatever order, and `answered` those after which
    it gave any. `graphs` counts the graphs that lost a support edge, and `questions` their instances.
    """
    return reader.frame(
        f"""
        WITH said AS (
            SELECT dataset, system, instance_id, operator, severity, draw,
                   hash(list_sort(list_distinct(answers))) AS names, len(answers) > 0 AS has_names
            FROM outcomes JOIN answers given {BY_ANSWER} WHERE dataset = $1 AND status = 'ok'
        )
        SELECT system, count(*) FILTER (names <> complete_names) AS changed, count(*) FILTER (has_names) AS answered,
               count(DISTINCT graph_key) FILTER (support_removed > 0) AS graphs,
               count(DISTINCT instance_id) FILTER (support_removed > 0) AS questions
        FROM said JOIN conditions {_BY_CONDITION}
        JOIN (SELECT system, instance_id, names AS complete_names FROM said WHERE operator = 'complete')
            USING (system, instance_id)
        WHERE support_removed + context_removed + len(added) > 0 GROUP BY system
        """,
        dataset,
    ).set_index("system")
