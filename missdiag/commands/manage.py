"""`missdiag results`: merging, trimming, renaming and exporting results files."""

from pathlib import Path
from typing import Annotated

import typer

from missdiag.commands import options
from missdiag_core.files import refuse_overwrite
from missdiag_core.notices import count, notify

DatasetName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The data set itself; or, with --system, the one that it is in.")
]
SystemName = Annotated[str | None, typer.Option(metavar="NAME", help="One system of the data set.")]


def merge(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The results file to make, or to add to.")],
    inputs: Annotated[list[Path], typer.Argument(metavar="IN...", help="Results files. They are only read.")],
) -> None:
    """Join results files. If anything under one name differs between them, it says what, and writes nothing."""
    from missdiag_core.store import managing
    from missdiag_core.store.reader import Reader

    refuse_overwrite(out, *inputs)
    managing.merge(out, inputs)
    merged = Reader(out)
    for dataset in merged.datasets():
        notify(f"{out} holds {dataset}: {', '.join(merged.systems(dataset)) or 'no systems'}.")


def remove(db: options.Database, dataset: DatasetName = None, system: SystemName = None) -> None:
    """Remove a system or a whole data set, with the prompts that only it used."""
    from missdiag_core.store import managing

    notify(f"Removed {managing.remove(db, dataset, system)} from {db}.")


def rename(
    db: options.Database,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The new name.")],
    dataset: DatasetName = None,
    system: SystemName = None,
) -> None:
    """Give a system or a data set another name. Pins follow it, and later runs go on under it."""
    from missdiag_core.report.pins import editing_story, read_story
    from missdiag_core.store import managing

    # Read first, so that pins which cannot be read are not left behind.
    has_pins = bool(read_story(db).pins)
    old = managing.rename(db, new, dataset, system)
    notify(f"Renamed {old} to {new!r}.")
    if has_pins:
        with editing_story(db) as story:
            for pin in story.pins:
                pin.rename(*old, new)


def export(
    db: options.Database,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .jsonl or .parquet file to write.")],
    view: Annotated[
        str, typer.Option(metavar="NAME", help="predictions, results, culprits, edge_effects, repairs or fixes.")
    ] = "predictions",
) -> None:
    """Write every answer, paired score, culprit, edge effect, repair or fix as a table."""
    from missdiag_core.report.export import export_view

    refuse_overwrite(out, db)
    notify(f"Wrote {count(export_view(db, view, out), 'row')} of {view} to {out}.")
