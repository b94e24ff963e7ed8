"""`missdiag validate` and `missdiag perturb`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from missdiag.commands import options
from missdiag_core.datasets.options import Protocol
from missdiag_core.files import refuse_overwrite, replacing
from missdiag_core.notices import count, notify


@options.with_protocol
def validate(data: options.Data, protocol: dict[str, Any]) -> None:
    """Check a data set: its layout, sizes, how well sources and answers align, and which operators are feasible."""
    from missdiag_core.datasets.load import read_dataset
    from missdiag_core.datasets.summary import summarise

    print(summarise(read_dataset(data, Protocol.parse(protocol, "Options"))))


@options.with_protocol
def perturb(
    data: options.Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    protocol: dict[str, Any],
    audit: Annotated[
        bool,
        typer.Option("--audit", help="Add infeasible conditions, gold answers and removed edges. Not for systems."),
    ] = False,
) -> None:
    """Write every perturbed graph to a file, for a system that runs elsewhere."""
    from missdiag_core.datasets.load import load_dataset
    from missdiag_core.datasets.operators import files_of

    refuse_overwrite(
        out, data, protocol.get("kg"), *protocol.get("background", ()), *files_of(protocol.get("operators", ()))
    )
    dataset, written = load_dataset(data, Protocol.parse(protocol, "Options")), 0
    with replacing(out) as stream:
        for row in dataset.rows(audit):
            stream.write(json.dumps(row) + "\n")
            written += 1
    notify(f"Wrote {count(written, 'condition')} of {count(len(dataset), 'question')} to {out}.")
