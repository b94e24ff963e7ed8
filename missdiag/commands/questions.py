"""`missdiag questions`."""

import json
import shlex
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from missdiag.commands import options
from missdiag_core import notices
from missdiag_core.datasets.options import KG_COLUMN_HELP
from missdiag_core.errors import MissDiagError
from missdiag_core.files import refuse_overwrite, replacing


def questions(
    kg: Annotated[Path, typer.Option(metavar="FILE", help="The graph to ask about.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many questions to make.")] = 200,
    hops: Annotated[int, typer.Option(metavar="H", min=1, max=10, help="The most hops to an answer.")] = 2,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the choice of questions.")] = 0,
    kg_column: Annotated[
        list[str] | None,
        typer.Option(metavar="PART=NAME", help=f"{KG_COLUMN_HELP} Repeats."),
    ] = None,
) -> None:
    """Make a benchmark from a bare graph: questions from templates, with gold answers from the graph."""
    from missdiag_core.datasets import generated
    from missdiag_core.datasets.graphs import read_graph
    from missdiag_core.generation.benchmark import MOST_ANSWERS, generate

    kg, out = kg.expanduser(), out.expanduser()
    refuse_overwrite(out, kg)
    columns = options.pairs("--kg-column", kg_column, "head=source")
    rows = list(islice(generate(*read_graph(kg, columns), hops, seed), count))
    if not rows:
        raise MissDiagError(
            f"{kg}: no question can be made. One needs a source and at most {MOST_ANSWERS} answers, each with a short "
            "name that no other node has, and wording that does not name an answer."
        )
    with replacing(out) as stream:
        stream.writelines(json.dumps(row | {generated.FIELD: kg.name}, ensure_ascii=False) + "\n" for row in rows)
    _sum_up(rows, count, out)


def _sum_up(rows: list[dict[str, Any]], wanted: int, out: Path) -> None:
    kinds = Counter((row["shape"], row["query_hops"]) for row in rows)
    mix = (f"{notices.count(n, shape)} of {notices.count(hops, 'hop')}" for (shape, hops), n in sorted(kinds.items()))
    notices.notify(f"Wrote {notices.count(len(rows), 'template-generated question')} to {out}: {', '.join(mix)}.")
    if len(rows) < wanted:
        notices.notify(f"That is fewer than the {wanted:,} asked for: no more fair questions turned up in this graph.")
    command = shlex.join(["missdiag", "run", str(out), "--system", "hub", "--db", str(out.with_suffix(".duckdb"))])
    notices.notify(f"Read a few, since nothing has checked their English. Then try: {command}")
