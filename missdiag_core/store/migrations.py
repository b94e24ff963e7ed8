"""Released formats, each described as queries that give today's tables.

That one description serves twice. A reader lays it over an old file as temporary views, so the file stays as it is. A
writer copies through it into a new file.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.store import codecs
from missdiag_core.store.schema import FORMAT_VERSION, TABLES


class Format(NamedTuple):
    columns: Mapping[str, Mapping[str, str]]
    """The tables that a file of this format has."""
    queries: Mapping[str, str]
    """For each of today's tables that differs: its rows. `{old}` is the file's schema."""
    survey: str = ""
    """A slow query about the whole file, which is run once. The others read its rows as `{survey}`."""


def _columns(text: str) -> dict[str, str]:
    return {name: kind or "VARCHAR" for name, _, kind in (column.partition(":") for column in text.split())}


_ANSWER_2 = "dataset system instance_id graph_key variant"
_TABLES_2 = {
    "datasets": "dataset position:BIGINT protocol about judge",
    "instances": "dataset instance_id position:BIGINT digest question answers:VARCHAR[] group_id metadata "
    "answer_count:BIGINT support_edges:BIGINT context_edges:BIGINT hops:BIGINT",
    "graphs": "dataset instance_id graph:BLOB",
    "labels": "dataset instance_id gold:VARCHAR[] labels:VARCHAR[] terms:INTEGER[] context:INTEGER[]",
    "conditions": "dataset instance_id operator severity:DOUBLE draw:BIGINT graph_key reason removed:INTEGER[] "
    "support_removed:BIGINT context_removed:BIGINT evidence answer_present:BOOLEAN",
    "systems": "dataset system position:BIGINT kind family settings versions planned:BIGINT seconds:DOUBLE "
    "rules:BIGINT",
    "outcomes": f"{_ANSWER_2} operator severity:DOUBLE draw:BIGINT status error",
    "probes": f"{_ANSWER_2} removed:INTEGER[] status error",
    "searches": "dataset system instance_id operator severity:DOUBLE metric culprits:INTEGER[] verified:BOOLEAN",
    "answers": f"{_ANSWER_2} answers:VARCHAR[] text truncated:BOOLEAN reading reader_version:BIGINT",
    "traces": f"{_ANSWER_2} exit steps:BIGINT calls:BIGINT prompt_tokens:BIGINT reply_tokens:BIGINT "
    "parse_failures:BIGINT trace",
    "scores": f"{_ANSWER_2} metric score:DOUBLE",
    "equivalents": f"{_ANSWER_2} predicted gold",
    "calls": "model_key call_key prompt reply",
}
# A merge could join explanations of one system under two metrics. That of the more questions stays.
_SEARCHES_2 = """
FROM {old}.searches SEMI JOIN (
    SELECT dataset, system, metric FROM {old}.searches GROUP BY dataset, system, metric
    QUALIFY row_number() OVER (PARTITION BY dataset, system ORDER BY count(DISTINCT instance_id) DESC, metric) = 1
) USING (dataset, system, metric)
"""
_SPENDING = """
SELECT dataset, system, '' AS run, seconds, NULL::BIGINT AS graphs, NULL::BIGINT AS calls, NULL::BIGINT AS cached_calls,
       NULL::BIGINT AS prompt_tokens, NULL::BIGINT AS reply_tokens
FROM {old}.systems
"""
# No operator could be chosen then, apart from the placebo.
_SYSTEMS = f"NULL::VARCHAR AS verdict, false AS superseded, {list(PAPER_OPERATORS)} AS operators"
_NOTHING_ADDED = "[]::VARCHAR[][] AS added, []::VARCHAR[][] AS added_ids, 0::BIGINT AS reached"
_OPERATORS = """
SELECT *, row_number() OVER (PARTITION BY dataset ORDER BY operator) - 1 AS position, '' AS description, '' AS kind,
       '' AS source,
       operator <> 'reorder' AS has_severity
FROM (SELECT DISTINCT dataset, operator FROM {old}.conditions WHERE operator <> 'complete')
"""
_NO_SECONDS, _NOT_SAID = "NULL::DOUBLE AS seconds", "NULL::BOOLEAN AS sampled"
# A pipeline's reply was not marked as one that can be read again. It can, if it is all answer: with no verdict before
# it, no action and no further parts.
_ALL_ANSWER = r"""
kind IN ('direct', 'closed_book', 'retrieve', 'tog', 'pog', 'gog', 'structgpt', 'kggpt', 'mindmap') AND NOT truncated
AND NOT regexp_matches(text, '(?i)\b(yes|true|action|finish|chain|tree)\b')
"""
_ANSWERS_2 = f"""
SELECT said.* REPLACE (coalesce(reader_version, CASE WHEN {_ALL_ANSWER} THEN 2 END) AS reader_version),
       NULL::VARCHAR AS reader, {_NO_SECONDS}
FROM {{old}}.answers said LEFT JOIN {{old}}.systems USING (dataset, system)
"""

_ANSWER_1 = "dataset system instance_id operator severity:DOUBLE"
_TABLES_1 = {
    "datasets": "dataset protocol about judge",
    "instances": _TABLES_2["instances"],
    "graphs": _TABLES_2["graphs"],
    "conditions": "dataset instance_id operator severity:DOUBLE graph_key reason removed:INTEGER[] "
    "support_removed:BIGINT context_removed:BIGINT evidence answer_present:BOOLEAN",
    "systems": "dataset system kind family settings versions planned:BIGINT seconds:DOUBLE",
    "answers": f"{_ANSWER_1} graph_key status answers:VARCHAR[] error",
    "traces": "dataset system instance_id graph_key exit calls:BIGINT prompt_tokens:BIGINT reply_tokens:BIGINT "
    "parse_failures:BIGINT trace",
    "calls": "model_key call_key prompt reply",
    "scores": f"{_ANSWER_1} metric score:DOUBLE",
    "equivalents": f"{_ANSWER_1} predicted gold",
}
# Format 1 repeats a graph's answer and scores for each of its conditions. They differ only for a prediction file, or
# where a judge changed its mind between runs. Such a system keeps its conditions apart.
_SURVEY_1 = """
SELECT dataset, system FROM {old}.systems WHERE kind = 'file'
UNION SELECT dataset, system FROM {old}.answers WHERE status = 'ok'
      GROUP BY dataset, system, instance_id, graph_key HAVING min(answers) <> max(answers)
UNION SELECT dataset, system FROM {old}.scores
      JOIN {old}.answers USING (dataset, system, instance_id, operator, severity)
      GROUP BY dataset, system, instance_id, graph_key, metric HAVING min(score) <> max(score)
"""
_ANSWERS_1 = """(
    SELECT *, 0::BIGINT AS draw, CASE WHEN apart THEN concat_ws('/', operator, severity, 0) ELSE '' END AS variant
    FROM {old}.answers JOIN {old}.systems USING (dataset, system)
    LEFT JOIN (SELECT *, true AS apart FROM {survey}) USING (dataset, system)
)"""
_KEY = "dataset, system, instance_id, graph_key, variant"
_WITH_KEYS_1 = f"JOIN {_ANSWERS_1} USING (dataset, system, instance_id, operator, severity)"
# It has a reply's text only as the last call of the trace. Reader version 0 is the parser that it was written with.
_REPLIES_1 = f"""
SELECT {_KEY}, answers, {_NO_SECONDS}, reply ->> 'text' AS text,
       coalesce((reply ->> 'cut_off')::BOOLEAN, false) AS truncated,
       CASE WHEN reply IS NULL THEN NULL WHEN exit = 'parse_failure' AND len(answers) = 0 THEN 'unreadable'
            WHEN len(answers) = 0 THEN 'abstained' ELSE 'answered' END AS reading,
       CASE WHEN reply IS NOT NULL AND (kind IN ('direct', 'closed_book') OR {_ALL_ANSWER}) THEN 0::BIGINT END
           AS reader_version,
       NULL::VARCHAR AS reader
FROM (SELECT DISTINCT {_KEY}, kind, answers FROM {_ANSWERS_1} WHERE status = 'ok')
LEFT JOIN (SELECT *, trace ->> '$.steps[#-1].calls[#-1]' AS call_key FROM {{old}}.traces)
    USING (dataset, system, instance_id, graph_key)
LEFT JOIN (SELECT call_key, any_value(reply) AS reply FROM {{old}}.calls GROUP BY call_key) USING (call_key)
"""

FORMATS = {
    1: Format(
        {table: _columns(text) for table, text in _TABLES_1.items()},
        {
            "datasets": "SELECT *, rowid AS position FROM {old}.datasets",
            "operators": _OPERATORS,
            "conditions": f"SELECT *, 0::BIGINT AS draw, {_NOTHING_ADDED}, NULL::BIGINT AS shuffle "
            "FROM {old}.conditions",
            "systems": f"SELECT *, rowid AS position, 1::BIGINT AS rules, {_SYSTEMS} FROM {{old}}.systems",
            "spending": _SPENDING,
            "outcomes": f"FROM {_ANSWERS_1}",
            "answers": _REPLIES_1,
            "traces": "SELECT * REPLACE (len(trace ->> '$.steps[*].calls[*]') AS calls), calls AS steps, "
            f"{_NOT_SAID} FROM {{old}}.traces JOIN (SELECT DISTINCT {_KEY} FROM {_ANSWERS_1}) "
            "USING (dataset, system, instance_id, graph_key)",
            "scores": f"SELECT DISTINCT {_KEY}, metric, score FROM {{old}}.scores {_WITH_KEYS_1}",
            "equivalents": f"SELECT DISTINCT {_KEY}, predicted, gold FROM {{old}}.equivalents {_WITH_KEYS_1}",
        },
        _SURVEY_1,
    ),
    2: Format(
        {table: _columns(text) for table, text in _TABLES_2.items()},
        {
            "operators": _OPERATORS,
            "conditions": f"SELECT *, {_NOTHING_ADDED}, CASE WHEN operator = 'reorder' THEN draw END AS shuffle "
            "FROM {old}.conditions",
            "systems": f"SELECT *, {_SYSTEMS} FROM {{old}}.systems",
            "probes": f"SELECT *, {_NOTHING_ADDED} FROM {{old}}.probes",
            "spending": _SPENDING,
            "searches": _SEARCHES_2,
            "answers": _ANSWERS_2,
            "traces": f"SELECT *, {_NOT_SAID} FROM {{old}}.traces",
        },
    ),
    FORMAT_VERSION: Format({name: table.columns for name, table in TABLES.items()}, {}),
}


def quoted(name: str) -> str:
    """Any name, as an SQL identifier."""
    return '"{}"'.format(name.replace('"', '""'))


def version_of(connection: DuckDBPyConnection, database: str) -> int:
    """The format of an attached file that has been verified."""
    return connection.execute(f"SELECT format_version FROM {quoted(database)}.main.missdiag").fetchall()[0][0]


def survey(connection: DuckDBPyConnection, database: str) -> pa.Table | None:
    """What `present` needs to know of an attached file as a whole. It holds until the file changes."""
    query = FORMATS[version_of(connection, database)].survey.format(old=f"{quoted(database)}.main")
    return connection.sql(query).to_arrow_table() if query else None


def present(connection: DuckDBPyConnection, database: str, surveyed: pa.Table | None, prefix: str = "") -> None:
    """Make temporary views, named `prefix` + table, that show an attached file in today's format.

    An old file's `labels` stay empty, since they take long to work out and few queries need them: see `add_labels`.
    """
    stored, old = FORMATS[version_of(connection, database)], f"{quoted(database)}.main"
    if surveyed is not None:
        connection.register(f"{prefix}survey", surveyed)
    for name, table in TABLES.items():
        if name in stored.queries:
            query = stored.queries[name].format(old=old, survey=f"{prefix}survey")
        elif name in stored.columns:
            if not prefix:
                continue  # the table itself will do
            query = f"FROM {old}.{name}"
        else:
            nothing = ", ".join(f"NULL::{kind} AS {column}" for column, kind in table.columns.items())
            query = f"SELECT {nothing} WHERE false"
        connection.execute(f"CREATE TEMP VIEW {prefix}{name} AS SELECT {', '.join(table.columns)} FROM ({query})")


def add_labels(connection: DuckDBPyConnection, database: str, prefix: str = "") -> None:
    """After `present`, give a file of a format that has no `labels` those too."""
    if "labels" in FORMATS[version_of(connection, database)].columns:
        return
    packed = connection.execute(f"SELECT dataset, graph FROM {prefix}graphs").fetchall()
    rows = [codecs.labels_row(dataset, codecs.unpack_instance(graph)) for dataset, graph in packed]
    connection.execute(f"DROP VIEW {prefix}labels")
    connection.register(f"{prefix}labels", codecs.to_arrow(TABLES["labels"], rows))
