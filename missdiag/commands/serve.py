"""`missdiag dashboard` and `missdiag demo`."""

from pathlib import Path
from typing import Annotated

import typer

from missdiag.commands import options
from missdiag_core.errors import MissDiagError

_LIVE_TIMEOUT = 300
Port = Annotated[int | None, typer.Option(metavar="N", min=1, max=65535, help="Default: the first free one from 8501.")]
Hosts = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="NAME", help="A name under which a proxy on this machine offers it; repeats."),
]


def dashboard(
    db: Annotated[
        Path | None,
        typer.Argument(
            metavar="DB", help="A results file. A sweep may be writing to it. Default: the config's, or results.duckdb."
        ),
    ] = None,
    port: Port = None,
    hosts: Hosts = None,
    live: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Keep this stored system loaded, to answer what-ifs on Instance; repeats."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The run's sweep.toml: its systems are live, or those of --live."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting that the live systems were run with; repeats."),
    ] = None,
    live_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, help="Restart a live system that takes longer over one answer.")
    ] = _LIVE_TIMEOUT,
) -> None:
    """Browse a results file. The server listens on this machine only."""
    from missdiag.server import serving

    orders = []
    if live or config:
        from precompute.sweep.live.orders import orders_from

        orders = orders_from(db, live or [], config, options.pairs("--set", settings, "max_tokens=512"), live_timeout)
        db = Path(orders[0].config["db"]).expanduser()
    elif settings:
        raise MissDiagError("--set is for live systems. Name one with --live or --config.")
    with serving(db or Path("results.duckdb"), port, orders, hosts or []):
        pass


def demo(
    port: Port = None,
    hosts: Hosts = None,
    no_sweep: Annotated[bool, typer.Option("--no-sweep", help="Only browse: download and run no model.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the results here. Default: a temporary file.")
    ] = None,
) -> None:
    """Browse the shipped results, while a small model answers what-ifs and adds a system to a copy of them."""
    from missdiag.demo import live_orders, live_sweep, working_copy
    from missdiag.server import serving

    with working_copy(out) as db, serving(db, port, [] if no_sweep else live_orders(db, _LIVE_TIMEOUT), hosts or []):
        if not no_sweep:
            live_sweep(db)
