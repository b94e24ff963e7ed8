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
    wording: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file with each relation's wording. It is drafted if it is missing."),
    ] = None,
    kg_column: Annotated[
        list[str] | None,
        typer.Option(metavar="PART=NAME", help=f"{KG_COLUMN_HELP} Repeats."),
    ] = None,
) -> None:
    """Make a benchmark from a bare graph: questions from templates, with gold answers from the graph."""
    from missdiag_core.datasets import generated
    from missdiag_core.datasets.formats.streams import read_lines
    from missdiag_core.datasets.graphs import read_graph_file
    from missdiag_core.generation.benchmark import MOST_ANSWERS, generate
    from missdiag_core.generation.labelled import LabelledWorld
    from missdiag_core.generation.wording_file import draft_wording, read_wording
    from missdiag_core.protocol.details import Details

    kg, out, wording = kg.expanduser(), out.expanduser(), wording and wording.expanduser()
    refuse_overwrite(out, kg, wording)
    graph = read_graph_file(kg, options.pairs("--kg-column", kg_column, "head=source"), details := Details())
    world = LabelledWorld(graph.edges, graph.labels, details)
    if wording and wording.exists():
        world.word_by(read_wording("".join(read_lines(wording)), wording, world))
    elif wording:
        draft_wording(wording, world)
        notices.notify(f"Drafted {wording}. Correct its sentences, fill in the empty ones, and run this again.")
    if left_out := world.left_out():
        listed = ", ".join(repr(name[:40]) for name in left_out[:5]) + ", ..." * (len(left_out) > 5)
        advice = f"Word them in {wording}." if wording else "To word them, add --wording FILE, which drafts that file."
        several = notices.count(len(left_out), "relation")
        notices.notify(f"Left out {several} with no clear wording or direction: {listed}. {advice}")
    rows = list(islice(generate(world, hops, seed, graph.is_rdf), count))
    if not (rows or world.wording):
        world.word_by({}, quotes=True)
        if rows := list(islice(generate(world, hops, seed, graph.is_rdf), count)):
            notices.notify("Warning: no question could be put into English, so these quote the graph's own words.")
    if not rows:
        raise MissDiagError(
            f"{kg}: no question can be made. One needs a source and at most {MOST_ANSWERS} answers, each with a short "
            "name that no other node has, and a relation whose wording does not name an answer."
        )
    if any(edge[1] != text for edge, text in details.descriptions.items() if edge in details.keywords):
        notices.notify("The triples hold keywords. For the descriptions, add --kg-column relation=description.")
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
