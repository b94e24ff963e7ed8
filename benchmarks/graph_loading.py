"""`missdiag validate --kg` on a graph of a million triples, in each format."""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.measuring import MISSDIAG, measure

_NODES_PER_TRIPLE = 0.2
Triples = Iterator[tuple[int, str, int]]


def triples(size: int) -> Triples:
    """In no order, with a few hubs and 200 relations."""
    draw, nodes = random.Random(0), int(size * _NODES_PER_TRIPLE)
    for _ in range(size):
        yield draw.randrange(nodes), f"relation_{draw.randrange(200)}", int(nodes * draw.random() ** 3)


def tsv(size: int) -> Iterator[str]:
    yield from (f"Entity {h}\t{r}\tEntity {t}\n" for h, r, t in triples(size))


def csv(size: int) -> Iterator[str]:
    yield "source,target,type\n"
    yield from (f"Entity {h},Entity {t},{r}\n" for h, r, t in triples(size))


def apoc(size: int) -> Iterator[str]:
    yield '"_id","_labels","name","_start","_end","_type"\n'
    yield from (f'"{node}",":Thing","Entity {node}",,,\n' for node in range(int(size * _NODES_PER_TRIPLE)))
    yield from (f',,,"{h}","{t}","{r}"\n' for h, r, t in triples(size))


def ntriples(size: int) -> Iterator[str]:
    base = "http://example.org"
    yield from (f"<{base}/Entity_{h}> <{base}/{r}> <{base}/Entity_{t}> .\n" for h, r, t in triples(size))


def turtle(size: int) -> Iterator[str]:
    yield "@prefix : <http://example.org/> .\n"
    yield from (f":Entity_{h} :{r} :Entity_{t} .\n" for h, r, t in triples(size))


def graphml(size: int) -> Iterator[str]:
    yield '<graphml><key id="d0" for="edge" attr.name="relation"/><graph edgedefault="directed">\n'
    yield from (f'<node id="Entity {node}"/>\n' for node in range(int(size * _NODES_PER_TRIPLE)))
    for h, r, t in triples(size):
        yield f'<edge source="Entity {h}" target="Entity {t}">\n  <data key="d0">{r}</data>\n</edge>\n'
    yield "</graph></graphml>\n"


def node_link(size: int) -> Iterator[str]:
    yield f'{{"nodes": {json.dumps([{"id": f"Entity {n}"} for n in range(int(size * _NODES_PER_TRIPLE))])}, "edges": ['
    for number, (h, r, t) in enumerate(triples(size)):
        yield ", " * bool(number) + f'{{"relation": "{r}", "source": "Entity {h}", "target": "Entity {t}"}}'
    yield "]}"


WRITERS: dict[str, Callable[[int], Iterator[str]]] = {
    writer.__name__: writer for writer in (tsv, csv, apoc, ntriples, turtle, graphml, node_link)
}


def write(name: str, size: int, path: Path) -> None:
    with path.open("w") as stream:
        stream.writelines(WRITERS["csv" if name == "parquet" else name](size))
    if name == "parquet":
        # In a process of its own, since a child's peak memory starts from its parent's.
        convert = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_parquet(sys.argv[1])"
        measure([MISSDIAG[0], "-c", convert, path])


def main(formats: Annotated[list[str] | None, typer.Argument()] = None, size: int = 1_000_000) -> None:
    with TemporaryDirectory() as folder:
        questions, graph = Path(folder) / "questions.jsonl", Path(folder) / "graph"
        questions.write_text(json.dumps({"id": 1, "question": "What about Entity 77?", "answers": "Entity 5"}))
        for name in formats or [*WRITERS, "parquet"]:
            write(name, size, graph)
            cost = measure([*MISSDIAG, "validate", questions, "--kg", graph, "--hops", 2])
            megabytes = graph.stat().st_size / 1e6
            print(f"{name:<10}{megabytes:4.0f} MB file: {cost.seconds:4.1f} s, peak {cost.peak_megabytes:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
