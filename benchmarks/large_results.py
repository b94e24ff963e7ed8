"""A synthetic results file of any size: a real sweep of `hub`, copied to more questions and to thirteen systems."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.resources import DATA
from missdiag_core.store import codecs
from missdiag_core.store.schema import TABLES

PAPER_QUESTIONS, SYSTEMS = 1079, 13


def build(db: Path, questions: int, options: list[str]) -> None:
    """`options` are those of `missdiag run`. All systems but `hub` get made-up scores, under every metric."""
    lines = (DATA / "atlas" / "train.jsonl").read_text(encoding="utf-8").splitlines()[: min(questions, PAPER_QUESTIONS)]
    with TemporaryDirectory(dir=db.parent) as folder:
        data, draft = Path(folder) / "many.jsonl", Path(folder) / db.name
        rows = (json.loads(line) | {"id": number, "group": None} for number, line in enumerate(lines))
        data.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        measure([*MISSDIAG, "run", data, "--system", "hub", "--db", draft, *options])
        with duckdb.connect(draft) as connection:
            _copy_questions(connection, len(lines), questions)
            _copy_system(connection)
        draft.rename(db)


def _copy_questions(connection: duckdb.DuckDBPyConnection, swept: int, wanted: int) -> None:
    packed = connection.execute("SELECT dataset, graph FROM graphs ORDER BY instance_id::INT").fetchall()
    dataset, instances = packed[0][0], [codecs.unpack_instance(graph) for _, graph in packed]
    for start in range(swept, wanted, swept):
        copies = [replace(each, id=str(start + int(each.id))) for each in instances[: wanted - start]]
        graphs = [(dataset, each.id, codecs.pack_instance(each)) for each in copies]
        connection.from_arrow(codecs.to_arrow(TABLES["graphs"], graphs)).insert_into("graphs")
        for name, table in TABLES.items():
            if name != "graphs" and "instance_id" in table.columns:
                moved = f"(instance_id::INT + {start})::TEXT AS instance_id"
                moved += f", position + {start} AS position" * (name == "instances")
                connection.execute(
                    f"INSERT INTO {name} SELECT * REPLACE ({moved}) FROM {name} WHERE instance_id::INT < {len(copies)}"
                )
    connection.execute("UPDATE systems SET planned = (SELECT count(*) FROM outcomes)")


def _copy_system(connection: duckdb.DuckDBPyConnection) -> None:
    for number in range(1, SYSTEMS):
        made_up = f", hash(instance_id, graph_key, metric, {number}) % 3 / 2 AS score"
        changes = {"systems": f", 'direct' AS family, {number} AS position", "scores": made_up}
        for table in ("systems", "outcomes", "answers", "scores", "probes", "searches"):
            connection.execute(
                f"INSERT INTO {table} SELECT * REPLACE ('system {number}' AS system{changes.get(table, '')}) "
                f"FROM {table} WHERE system = 'hub'"
            )
