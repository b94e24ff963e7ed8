"""A sweep with `hub` over many large graphs in the RoG layout, and the viewer on one of them."""

import json
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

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


def main(instances: int = 2000, edges: int = 5000) -> None:
    with TemporaryDirectory() as folder:
        data, db = Path(folder) / "large.jsonl", Path(folder) / "large.duckdb"
        with data.open("w") as stream:
            stream.writelines(json.dumps(large_row(number, edges)) + "\n" for number in range(instances))
        cost = measure([*MISSDIAG, "run", data, "--system", "hub", "--db", db])
        print(f"{instances:,} × {edges:,} edges: {cost.seconds:.0f} s, peak {cost.peak_megabytes:,.0f} MB")
        print(f"data {data.stat().st_size / 1e6:,.0f} MB, results {db.stat().st_size / 1e6:,.0f} MB")
        view, started = choose_view(open_study(db)), time.perf_counter()
        Drawing(case := Case.of(view, "7")).data(case.operators)
        print(f"reading and laying out one question: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    typer.run(main)
