"""The tables of a results file."""

from duckdb import DuckDBPyConnection

FORMAT_VERSION = 1
"""Raise this with any change below, and upgrade older files in `connection.py`: released files must keep opening."""

_TEXT, _COUNT = "VARCHAR", "BIGINT"
_INSTANCE = {"dataset": _TEXT, "instance_id": _TEXT}
_ANSWER = {"dataset": _TEXT, "system": _TEXT, "instance_id": _TEXT, "operator": _TEXT, "severity": "DOUBLE"}

# There are no keys or indexes: they would cost more than the data, and there is only ever one writer.
# fmt: off
TABLES: dict[str, dict[str, str]] = {
    "missdiag": {"format_version": _COUNT},
    "datasets": {"dataset": _TEXT, "protocol": _TEXT, "about": _TEXT, "judge": _TEXT},
    "instances": _INSTANCE | {
        "position": _COUNT, "digest": _TEXT, "question": _TEXT, "answers": "VARCHAR[]", "group_id": _TEXT,
        "metadata": _TEXT, "answer_count": _COUNT, "support_edges": _COUNT, "context_edges": _COUNT, "hops": _COUNT,
    },
    "graphs": _INSTANCE | {"graph": "BLOB"},
    "conditions": _INSTANCE | {
        "operator": _TEXT, "severity": "DOUBLE", "graph_key": _TEXT, "reason": _TEXT, "removed": "INTEGER[]",
        "support_removed": _COUNT, "context_removed": _COUNT, "evidence": _TEXT, "answer_present": "BOOLEAN",
    },
    "systems": {
        "dataset": _TEXT, "system": _TEXT, "kind": _TEXT, "family": _TEXT, "settings": _TEXT, "versions": _TEXT,
        "planned": _COUNT, "seconds": "DOUBLE",
    },
    "answers": _ANSWER | {"graph_key": _TEXT, "status": _TEXT, "answers": "VARCHAR[]", "error": _TEXT},
    "traces": {
        "dataset": _TEXT, "system": _TEXT, "instance_id": _TEXT, "graph_key": _TEXT, "exit": _TEXT, "calls": _COUNT,
        "prompt_tokens": _COUNT, "reply_tokens": _COUNT, "parse_failures": _COUNT, "trace": _TEXT,
    },
    "calls": {"model_key": _TEXT, "call_key": _TEXT, "prompt": _TEXT, "reply": _TEXT},
    "scores": _ANSWER | {"metric": _TEXT, "score": "DOUBLE"},
    "equivalents": _ANSWER | {"predicted": _TEXT, "gold": _TEXT},
}
# fmt: on

_RESULTS_VIEW = """
CREATE VIEW results AS
WITH paired AS (
    SELECT after.dataset, after.system, after.instance_id, after.operator, after.severity, after.metric,
           before.score AS complete_score, after.score, before.score - after.score AS delta
    FROM scores after JOIN scores before USING (dataset, system, instance_id, metric)
    WHERE before.operator = 'complete' AND after.operator <> 'complete'
), only_matching AS (
    SELECT dataset, system, instance_id, operator, severity, true AS matching FROM paired GROUP BY ALL
    HAVING bool_or(metric = 'semantic_f1' AND delta = 0) AND bool_or(metric = 'exact_f1' AND delta <> 0)
)
SELECT dataset, system, instance_id, operator, severity, metric, complete_score, score, delta,
       CASE WHEN delta = 0 THEN NULL WHEN matching THEN 'matching' ELSE evidence END AS cause
FROM paired
JOIN conditions USING (dataset, instance_id, operator, severity)
LEFT JOIN only_matching USING (dataset, system, instance_id, operator, severity)
ANTI JOIN (SELECT * FROM answers WHERE status = 'too_long') USING (dataset, system, instance_id)
"""


def create(connection: DuckDBPyConnection) -> None:
    for table, columns in TABLES.items():
        connection.execute(f"CREATE TABLE {table} ({', '.join(f'{name} {kind}' for name, kind in columns.items())})")
    connection.execute(_RESULTS_VIEW)
    connection.execute(f"INSERT INTO missdiag VALUES ({FORMAT_VERSION})")
