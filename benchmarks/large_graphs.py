"""A sweep with `hub` over many large graphs in the RoG layout, and the viewer on one of them."""

import json
import random
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import duckdb
import pyarrow.json
import typer

from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.drawing import Drawing


def large_row(number: int, edges: int) -> dict[str, object]:
    """A few hubs and a long tail, as around a Freebase entity."""
    draw = random.Random(number)
    nodes = [f"entity {name}" for name in draw.sample(range(1_000_000), edges // 3)]
    triples: set[tuple[str, str, str]] = set()
    while len(triples) < edges:
        relation = f"domain.type.property_{int(300 * draw.random() ** 2)}"
        triples.add((nodes[int(len(nodes) * draw.random() ** 3)], relation, draw.choice(nodes)))
    return {
        "id": number,
        "question": f"What about {nodes[0]}?",
        "answer": nodes[40:42],
        "q_entity": nodes[:1],
        "graph": sorted(triples),
    }


def bare_parse(data: Path) -> float:
    """The seconds that pyarrow takes, on one core as we do, to read the rows and number each distinct label."""
    started = time.perf_counter()
    for rows in pyarrow.json.open_json(data, pyarrow.json.ReadOptions(use_threads=False)):
        rows["graph"].flatten().flatten().dictionary_encode()
    return time.perf_counter() - started


def sweep(name: object, data: Path, db: Path) -> float:
    cost = measure([*MISSDIAG, "run", data, "--system", "hub", "--db", db])
    print(f"{name}: {cost.seconds:.1f} s, peak {cost.peak_megabytes:,.0f} MB, results {db.stat().st_size / 1e6:.0f} MB")
    return cost.seconds


def predictions(db: Path) -> set[tuple[object, ...]]:
    with duckdb.connect(db, read_only=True) as connection:
        query = "SELECT instance_id, operator, severity, status, answers::TEXT, hash(removed) FROM predictions"
        return set(connection.execute(query).fetchall())


def main(
    questions: int = 2000,
    edges: int = 5000,
    before: Annotated[Path | None, typer.Option(help="A checkout of another commit, to run the same command.")] = None,
) -> None:
    with TemporaryDirectory() as folder:
        data, db = Path(folder) / "large.jsonl", Path(folder) / "large.duckdb"
        with data.open("w") as stream:
            stream.writelines(json.dumps(large_row(number, edges)) + "\n" for number in range(questions))
        seconds = sweep(f"{questions:,} × {edges:,} edges ({data.stat().st_size / 1e6:,.0f} MB)", data, db)
        if before:
            with chdir(before):
                theirs = sweep(before, data, their_db := db.with_stem("before"))
            ours, others = predictions(db), predictions(their_db)
            print(f"{theirs / seconds:.2f} times ours; {len(ours & others):,} of {len(others):,} conditions the same")
        limit = bare_parse(data)
        print(f"a bare parse: {limit:.1f} s, and the sweep {seconds / limit:.1f} times that")
        view, started = choose_view(open_study(db)), time.perf_counter()
        Drawing(case := Case.of(view, "7")).data(case.operators)
        print(f"reading and laying out one question: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    typer.run(main)
