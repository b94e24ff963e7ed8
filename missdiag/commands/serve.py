"""`missdiag dashboard` and `missdiag demo`."""

from pathlib import Path
from typing import Annotated

import typer

Port = Annotated[int | None, typer.Option(metavar="N", min=1, max=65535, help="Default: the first free one from 8501.")]


def dashboard(
    db: Annotated[Path, typer.Argument(metavar="DB", help="A results file. A sweep may be writing to it.")] = Path(
        "results.duckdb"
    ),
    port: Port = None,
) -> None:
    """Browse a results file. The server listens on this machine only."""
    from missdiag.server import serving

    with serving(db, port):
        pass


def demo(
    port: Port = None,
    no_sweep: Annotated[bool, typer.Option("--no-sweep", help="Only browse: download and run no model.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the results here. Default: a temporary file.")
    ] = None,
) -> None:
    """Browse the shipped results, while a small live sweep adds a system to a copy of them."""
    from missdiag.demo import live_sweep, working_copy
    from missdiag.server import serving

    with working_copy(out) as db, serving(db, port):
        if not no_sweep:
            live_sweep(db)
