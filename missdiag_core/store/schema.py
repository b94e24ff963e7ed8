"""The tables and views of a results file."""

from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_type_hints

from duckdb import DuckDBPyConnection

from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.store import rows

FORMAT_VERSION = 3
"""Raise this with any change of `rows.py` after a release, and add the old format to `migrations.py`."""

_SQL_TYPES: dict[Any, str] = {
    str: "VARCHAR",
    int: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    bytes: "BLOB",
    list[str]: "VARCHAR[]",
    list[list[str]]: "VARCHAR[][]",
    list[int]: "INTEGER[]",
    list[float]: "DOUBLE[]",
}


class Table(NamedTuple):
    name: str
    row: type
    key: tuple[str, ...]
    """The columns that tell rows apart. No index holds it: that would cost more than the data, for one writer."""

    @property
    def columns(self) -> dict[str, str]:
        """The SQL type of each column."""
        return {name: _sql_type(hint) for name, hint in get_type_hints(self.row).items()}


def _sql_type(hint: Any) -> str:
    if isinstance(hint, UnionType):
        (hint,) = set(get_args(hint)) - {NoneType}
    return _SQL_TYPES[hint]


_INSTANCE = ("dataset", "instance_id")
_CONDITION = (*_INSTANCE, "operator", "severity")
_ANSWER = rows.AnswerKey._fields

TABLES = {
    table.name: table
    for table in (
        Table("datasets", rows.DatasetRow, ("dataset",)),
        Table("operators", rows.OperatorRow, ("dataset", "operator")),
        Table("names", rows.NamesRow, ("dataset", "digest")),
        Table("instances", rows.InstanceRow, _INSTANCE),
        Table("graphs", rows.GraphRow, _INSTANCE),
        Table("labels", rows.LabelsRow, _INSTANCE),
        Table("conditions", rows.ConditionRow, (*_CONDITION, "draw")),
        Table("systems", rows.SystemRow, ("dataset", "system")),
        Table("spending", rows.SpendingRow, ("dataset", "system", "run")),
        Table("outcomes", rows.OutcomeRow, ("system", *_CONDITION, "draw")),
        Table("probes", rows.ProbeRow, (*_ANSWER, "removed", "added_ids")),
        Table("repeats", rows.RepeatRow, (*_ANSWER, "metric")),
        Table("searches", rows.SearchRow, ("system", *_CONDITION, "metric")),
        Table("repair_searches", rows.SearchRow, ("system", *_CONDITION, "metric")),
        Table("answers", rows.AnswerRow, _ANSWER),
        Table("traces", rows.TraceRow, _ANSWER),
        Table("scores", rows.ScoreRow, (*_ANSWER, "metric")),
        Table("equivalents", rows.EquivalentRow, _ANSWER),
        Table("calls", rows.CallRow, ("call_key",)),
    )
}

BY_ANSWER = f"USING ({', '.join(_ANSWER)})"
"""Joins outcomes, answers, traces, scores and equivalents."""

_BY_SCORE = f"USING ({', '.join(_ANSWER)}, metric)"

SEARCHES = ("searches", "repair_searches")

OF_SYSTEM = "WHERE dataset = ? AND system = ?"
SHOWN = (
    "dataset = $1 AND status = 'ok' AND (severity = $2 OR operator = 'complete') "
    "AND draw < list_extract($4::BIGINT[], list_position($3::VARCHAR[], system))"
)
"""The answered outcomes on complete graphs and at one severity, of the systems `$3`, each in its `$4` draws."""

DROPS_INSTANCE = f"status = 'too_long' AND operator IN {(COMPLETE, *PAPER_OPERATORS)}"
"""The outcomes that drop their whole instance for a system. Any other operator loses only its own condition."""

EXPLAINED = f"""
SELECT dataset, system, instance_id, metric, verified AS every_edge, score AS swept,
       coalesce(settled, score) AS complete, settled IS NOT NULL AS varies
FROM searches JOIN outcomes USING (dataset, system, instance_id, operator, severity)
JOIN scores {_BY_SCORE} LEFT JOIN repeats {_BY_SCORE} WHERE operator = 'complete'
"""
"""Each instance that was explained: under which `metric`, whether `every_edge` was tested, and its `complete` score.

Where the system `varies`, that is its usual score, and need not be the one that was `swept`.
"""

EDGE_EFFECTS = f"""
SELECT dataset, system, instance_id, edge, complete - coalesce(settled, cut.score) AS delta
FROM (
    SELECT dataset, system, instance_id, graph_key, variant, removed[1] AS edge FROM probes
    WHERE len(removed) = 1 AND len(added) = 0
    UNION
    SELECT dataset, system, instance_id, graph_key, variant, removed[1]
    FROM outcomes JOIN conditions USING (dataset, instance_id, operator, severity, draw, graph_key)
    WHERE len(removed) = 1 AND len(added) = 0 AND shuffle IS NULL
)
JOIN scores cut {BY_ANSWER}
JOIN ({EXPLAINED}) USING (dataset, system, instance_id, metric)
LEFT JOIN repeats {_BY_SCORE}
WHERE NOT varies OR settled IS NOT NULL OR cut.score = complete
"""
"""What each `edge` of an explained instance costs alone, where a probe or a condition has shown it."""

DROP_UNCONFIRMED = "".join(
    f"""
DELETE FROM {table} WHERE (dataset, system) IN (SELECT dataset, system FROM systems WHERE verdict = 'varying')
AND (dataset, system, instance_id, metric) NOT IN (
    SELECT dataset, system, instance_id, metric FROM repeats WHERE settled IS NOT NULL
);
"""
    for table in SEARCHES
)
"""Once a system is known to vary, what was found by taking its single answers at their word goes."""

_TRIPLE = ", ".join(
    f"labels[terms[3 * edge + {place}]] AS {part}" for place, part in enumerate(("head", "relation", "tail"), start=1)
)

TRIPLE_OF_EDIT = """CASE WHEN edge < own THEN list_select(labels, terms[3 * edge + 1 : 3 * edge + 3])
                ELSE added[edge - own + 1] END"""
"""The labels of a condition's `edge`, where its instance has `own` edges."""

_EDITS_IN = f"""
SELECT dataset, system, instance_id, operator, severity, triple[1] AS head, triple[2] AS relation, triple[3] AS tail,
       verified, edit
FROM (
    SELECT *, len(terms) // 3 AS own, CASE WHEN edge < own THEN 'removed' ELSE 'added' END AS edit,
           {TRIPLE_OF_EDIT} AS triple
    FROM (SELECT *, unnest(culprits) AS edge FROM {{}}) JOIN labels graph USING (dataset, instance_id)
    JOIN (FROM conditions WHERE draw = 0) USING (dataset, instance_id, operator, severity)
)
"""

VIEWS = {
    "results": f"""
WITH scored AS (
    SELECT * FROM outcomes JOIN scores {BY_ANSWER} WHERE status = 'ok'
), paired AS (
    SELECT dataset, system, instance_id, after.operator, after.severity, after.draw, metric,
           before.score AS complete_score, after.score, before.score - after.score AS delta
    FROM scored after JOIN scored before USING (dataset, system, instance_id, metric)
    WHERE before.operator = 'complete' AND after.operator <> 'complete'
), only_matching AS (
    SELECT dataset, system, instance_id, operator, severity, draw, true AS matching FROM paired GROUP BY ALL
    HAVING bool_or(metric = 'semantic_f1' AND delta = 0) AND bool_or(metric = 'exact_f1' AND delta <> 0)
)
SELECT dataset, system, instance_id, operator, severity, metric, complete_score, score, delta,
       CASE WHEN delta = 0 THEN NULL WHEN matching THEN 'matching' ELSE evidence END AS cause, draw
FROM paired
JOIN conditions USING (dataset, instance_id, operator, severity, draw)
LEFT JOIN only_matching USING (dataset, system, instance_id, operator, severity, draw)
ANTI JOIN (SELECT * FROM outcomes WHERE {DROPS_INSTANCE}) USING (dataset, system, instance_id)
""",
    "predictions": f"""
SELECT dataset, system, instance_id, operator, severity, draw, question, gold,
       CASE WHEN status = 'ok' THEN said.answers END AS answers,
       CASE WHEN status = 'ok' THEN text END AS text,
       CASE WHEN status = 'ok' AND (text IS NOT NULL OR reader_version IS NOT NULL) AND reading <> 'answered'
            THEN reading ELSE status END AS status,
       removed, added
FROM outcomes
LEFT JOIN answers said {BY_ANSWER}
JOIN (
    SELECT dataset, instance_id, operator, severity, draw, question, gold,
           added[: len(added) - reached] AS added, list_transform(
        removed, lambda edge: [labels[terms[3 * edge + 1]], labels[terms[3 * edge + 2]], labels[terms[3 * edge + 3]]]
    ) AS removed
    FROM conditions JOIN instances USING (dataset, instance_id) JOIN labels graph USING (dataset, instance_id)
) USING (dataset, instance_id, operator, severity, draw)
""",
    "culprits": _EDITS_IN.format("searches"),
    "repairs": _EDITS_IN.format("repair_searches"),
    "edge_effects": f"""
SELECT dataset, system, instance_id, {_TRIPLE}, list_contains(context, edge) AS context, delta
FROM ({EDGE_EFFECTS}) JOIN labels graph USING (dataset, instance_id)
""",
}
"""The public part of the file. MissDiag itself runs these texts, and never a view that a file defines."""


def create(connection: DuckDBPyConnection) -> None:
    """Make the empty tables and the views in the connection's default database."""
    connection.execute(f"CREATE TABLE missdiag AS SELECT {FORMAT_VERSION}::BIGINT AS format_version")
    for table in TABLES.values():
        columns = ", ".join(f"{name} {kind}" for name, kind in table.columns.items())
        connection.execute(f"CREATE TABLE {table.name} ({columns})")
    for name, query in VIEWS.items():
        connection.execute(f"CREATE VIEW {name} AS {query}")
