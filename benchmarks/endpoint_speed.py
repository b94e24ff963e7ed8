"""200 two-hop questions from a million triples in a SPARQL server, and whether the file gives the same conditions."""

import filecmp
import json
import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measuring import MISSDIAG, measure
from missdiag_core.protocol.rdf_terms import FREEBASE

_RELATIONS, _QUESTIONS = 40, 200


def triples(size: int) -> Iterator[str]:
    """Each entity has a name, a type, a year and seven links. Half of the links go to a few popular entities."""
    random, entities = Random(0), size // 10
    for n in range(entities):
        head = f"<{FREEBASE}m.0{n}>"
        yield f'{head} <{FREEBASE}type.object.name> "Entity {n}"@en .\n'
        yield f"{head} <{FREEBASE}type.object.type> <{FREEBASE}kind.k{n % 5}> .\n"
        yield f'{head} <{FREEBASE}time.year> "{1900 + n % 120}" .\n'
        for _ in range(7):
            tail = int(entities ** random.random()) if random.random() < 0.5 else random.randrange(entities)
            yield f"{head} <{FREEBASE}link.r{random.randrange(_RELATIONS)}> <{FREEBASE}m.0{tail % entities}> .\n"


def main(
    server: Annotated[str, typer.Argument(help="oxigraph or virtuoso.")] = "oxigraph",
    size: Annotated[int, typer.Option(help="The graph's triples.")] = 1_000_000,
) -> None:
    serving = getattr(import_module("tests.support.endpoints"), server)
    with TemporaryDirectory() as name:
        graph, questions = (folder := Path(name)) / "graph.nt", folder / "questions.jsonl"
        os.environ["MISSDIAG_CACHE"] = name
        with graph.open("w") as lines:
            lines.writelines(triples(size))
        asked = Random(1).sample(range(size // 10), _QUESTIONS)
        rows = ({"id": n, "question": "?", "answers": [str(1900 + n % 120)], "sources": [f"m.0{n}"]} for n in asked)
        questions.write_text("".join(json.dumps(row) + "\n" for row in rows))

        def perturb(label: str, kg: object) -> None:
            cost = measure([*MISSDIAG, "perturb", questions, "--kg", kg, "--hops", 2, "--out", folder / label])
            print(f"From the {label}: {cost.seconds:.1f} s and {cost.peak_megabytes:,.0f} MB")

        with serving(graph, folder / "store") as url:
            perturb("server", url)
        perturb("copy", next(folder.rglob("*.fetched.gz")))
        perturb("file", graph)
        same = all(filecmp.cmp(folder / "file", folder / other, shallow=False) for other in ("server", "copy"))
        print(f"The conditions are {'identical' if same else 'NOT the same'}.")


if __name__ == "__main__":
    typer.run(main)
