"""`missdiag train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from missdiag.commands import options
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import unknown_name


@options.with_protocol
def train(
    protocol: dict[str, Any],
    kind: Annotated[str, typer.Argument(metavar="KIND", help="nsm, rearev or nutrea.", show_default=False)],
    data: Annotated[str, typer.Option("--train", metavar="DATA", help="The questions to learn from.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the checkpoint.")],
    dev: Annotated[
        str | None,
        typer.Option(
            metavar="DATA", help="The questions that choose the checkpoint. Default: 15% held out of --train."
        ),
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="The most epochs of each stage.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as layers=3; repeats.")
    ] = None,
) -> None:
    """Train a graph network on complete graphs, and keep its best checkpoint."""
    from missdiag_core.datasets.load import load_dataset
    from precompute.backends.resolve import require_torch
    from precompute.trained.settings import SETTINGS

    if kind not in SETTINGS:
        raise unknown_name("kind of network", kind, SETTINGS)
    parsed = SETTINGS[kind].parse(options.pairs("--set", settings, "layers=3") | options.given(epochs=epochs), "--set")
    chosen = Protocol.parse(protocol, "Options")
    require_torch("Training")
    training, validation = load_dataset(data, chosen), load_dataset(dev, chosen) if dev else None
    from precompute.trained.training import train as fit

    f1 = fit(kind, parsed, training, validation, out)
    print(f"Best validation F1: {f1:.1f}. Use it with: missdiag run DATA --system {kind}:{out} --db results.duckdb")
