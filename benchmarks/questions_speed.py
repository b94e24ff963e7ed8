"""`missdiag questions` on one large graph with hubs, with named relations or with descriptions."""

import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.measuring import MISSDIAG, measure


def lines(triples: int, described: bool) -> Iterator[str]:
    """The best-connected node has about a fiftieth of the edges."""
    draw, nodes = random.Random(0), triples // 4
    for _ in range(triples):
        head, tail = f"Item {draw.randrange(nodes)}", f"Item {int(nodes * draw.random() ** 3)}"
        number = int(200 * draw.random() ** 2)
        relation = f"{head} has supplied {tail} since {1800 + number}." if described else f"property {number}"
        yield f"{head}\t{relation}\t{tail}\n"


def main(triples: int = 1_000_000, count: int = 200, hops: int = 2, described: bool = False) -> None:
    with TemporaryDirectory() as folder:
        graph, out = Path(folder) / "graph.tsv", Path(folder) / "questions.jsonl"
        with graph.open("w") as stream:
            stream.writelines(lines(triples, described))
        cost = measure([*MISSDIAG, "questions", "--kg", graph, "--out", out, "--count", count, "--hops", hops])
        print(f"{triples:,} triples: {cost.seconds:.0f} s, peak {cost.peak_megabytes:,.0f} MB")


if __name__ == "__main__":
    typer.run(main)
