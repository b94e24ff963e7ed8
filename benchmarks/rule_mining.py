"""A whole run of `completed:hub` on a graph of a million triples, in which an inverse and a chain are planted."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.graph_loading import triples
from benchmarks.measuring import MISSDIAG, measure


def planted(size: int) -> Iterator[tuple[object, str, object]]:
    people = size // 20
    yield from triples(size - 5 * people - 1000)
    yield from ((f"town {town}", "in", f"land {town % 50}") for town in range(1000))
    for person in range(people):
        yield from [(person, "parent", person + people), (person + people, "child", person)]
        yield from [(person, "born in", f"town {person % 1000}"), (person, "citizen of", f"land {person % 50}")]
        yield person, "gender", ("female", "male")[person % 7 % 2]


def main(size: Annotated[int, typer.Option(help="The graph's triples.")] = 1_000_000) -> None:
    with TemporaryDirectory() as name:
        graph, questions = Path(name) / "graph.tsv", Path(name) / "questions.jsonl"
        graph.write_text(
            "".join(f"Entity {head}\t{relation}\tEntity {tail}\n" for head, relation, tail in planted(size))
        )
        row = {"id": "q", "question": "Whose child is Entity 7?", "answers": [f"Entity {7 + size // 20}"]}
        questions.write_text(json.dumps(row | {"sources": ["Entity 7"]}))
        run = [*MISSDIAG, "run", questions, "--kg", graph, "--hops", 1, "--metric", "exact_f1"]
        for number, system in enumerate(["hub", "completed:hub"]):
            cost = measure([*run, "--system", system, "--db", Path(name) / f"{number}.duckdb"])
            print(f"{system}: {cost.seconds:.0f} s and {cost.peak_megabytes:,.0f} MB")


if __name__ == "__main__":
    typer.run(main)
