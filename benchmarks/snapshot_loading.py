"""`missdiag validate` with a snapshot of a million triples, against loading the graph twice."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.graph_loading import tsv
from benchmarks.measuring import MISSDIAG, measure


def main(size: Annotated[int, typer.Option(help="Each graph's triples.")] = 1_000_000) -> None:
    with TemporaryDirectory() as name:
        today, old, questions = (Path(name) / file for file in ("today.tsv", "old.tsv", "questions.jsonl"))
        lines = list(tsv(size))
        today.write_text("".join(lines))
        # Every tenth fact has another value.
        old.write_text("".join(line if at % 10 else line.replace("\n", "1\n") for at, line in enumerate(lines)))
        asked = (line.rstrip().split("\t") for line in lines[:200])
        rows = (
            {"id": n, "question": "?", "answers": [tail], "sources": [head]} for n, (head, _, tail) in enumerate(asked)
        )
        questions.write_text("".join(json.dumps(row) + "\n" for row in rows))
        del lines
        validate = [*MISSDIAG, "validate", questions, "--kg", today, "--hops", 2, "--operator"]
        for label, operator in {"Once": "random", "With the snapshot": f"snapshot:{old}"}.items():
            cost = measure([*validate, operator])
            print(f"{label}: {cost.seconds:.1f} s and {cost.peak_megabytes:,.0f} MB")


if __name__ == "__main__":
    typer.run(main)
