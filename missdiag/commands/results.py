"""The commands that read a results file: `profile`, `report` and `rescore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from missdiag.commands import options
from missdiag_core.errors import MissDiagError
from missdiag_core.files import refuse_overwrite, replacing
from missdiag_core.notices import count, notify

DatasetName = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if the file holds several data sets.")]
Datasets = Annotated[
    list[str] | None,
    typer.Option("--dataset", metavar="NAME", help="Needed if the file holds several data sets; repeats."),
]
Systems = Annotated[
    list[str] | None, typer.Option("--system", metavar="NAME", help="Repeats. Default: all that have finished.")
]
Severity = Annotated[float | None, typer.Option(metavar="A", help="Default: 0.3, else the nearest.")]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Default: exact_f1.")]
Cohort = Annotated[
    str,
    typer.Option(metavar="NAME", help="common: questions feasible for every operator. feasible: each operator's own."),
]
Format = Annotated[str, typer.Option("--format", metavar="NAME", help="table, json, csv, markdown or latex.")]


def profile(
    db: options.Database,
    datasets: Datasets = None,
    systems: Systems = None,
    severity: Severity = None,
    metric: Metric = None,
    cohort: Cohort = "common",
    file_format: Format = "table",
    measure: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="lost: Δ. left: the score after the removal. kept: its share. right, wrong, declined: of the answers.",
        ),
    ] = "lost",
    max_wrong: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="Exit with 1 if a wrong share is over this, or a run is incomplete."),
    ] = None,
) -> None:
    """Print each system's Δ under each operator, with paired 95% intervals, and how often it is wrong."""
    from missdiag_core.findings.gates import check_wrong
    from missdiag_core.report.choices import open_views
    from missdiag_core.report.printouts import write_profiles

    views = open_views(db, datasets or [None], systems or (), metric, severity, cohort)
    sys.stdout.write(write_profiles(views, file_format, measure))
    sys.stdout.flush()
    if max_wrong is not None:
        check_wrong(views, max_wrong)


def report(
    db: options.Database,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
    brief: Annotated[
        bool, typer.Option("--brief", help="Only the first page: one --system's card, or the comparison of two.")
    ] = False,
    datasets: Datasets = None,
    systems: Systems = None,
    severity: Severity = None,
    metric: Metric = None,
    cohort: Cohort = "common",
    pins: Annotated[
        list[str] | None,
        typer.Option("--pin", metavar="ID", help="A question to draw; repeats. Default: what you pinned."),
    ] = None,
) -> None:
    """Write the findings as one HTML file that opens with no server and no network."""
    from missdiag_core.report.choices import open_views
    from missdiag_core.report.document import story_of, write_brief, write_report
    from missdiag_core.report.pins import read_story

    refuse_overwrite(out, db)
    if brief and pins:
        raise MissDiagError("The brief has no pins. Leave out --pin, or --brief.")
    view, *others = open_views(db, datasets or [None], systems or (), metric, severity, cohort)
    if brief:
        document = write_brief(view, others)
    else:
        document = write_report(view, story_of(view, pins) if pins else read_story(db), others)
    with replacing(out) as stream:
        stream.write(document)
    notify(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")


def rescore(
    db: options.Database,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Default: every data set in the file.")] = None,
    metrics: options.Metrics = None,
    judge: options.Judge = None,
    reader: options.Reader = None,
    backend: options.BackendName = None,
    base_url: options.BaseUrl = None,
) -> None:
    """Read and score the stored answers again, without asking any system. A stored --judge or --reader is kept."""
    from missdiag_core.store.dataset_store import DatasetStore
    from missdiag_core.store.reader import Reader
    from missdiag_core.store.writer import Writer
    from precompute.engine.prose_reader import ProseReader
    from precompute.sweep import judges
    from precompute.sweep import rescore as rescoring

    if (backend or base_url) and not (judge or reader):
        raise MissDiagError(
            "--backend and --base-url say where the --judge or --reader runs. Name one, or leave them out."
        )
    file = Reader(db)
    names = [file.dataset_named(dataset)] if dataset or not file.datasets() else file.datasets()
    where = options.given(backend=backend, base_url=base_url)
    scorer, prose = judges.make_scorer(metrics or (), judge, where), ProseReader.named(reader, where)
    with Writer(db) as writer:
        stores = [DatasetStore(writer, name) for name in names]
        scorers = [scorer if judge else judges.sparing_stored_judge(scorer, store) for store in stores]
        for store, chosen in zip(stores, scorers, strict=True):
            if reader and (lacking := rescoring.metrics_left_out(store, chosen)):
                raise MissDiagError(
                    f"--reader changes answers, so {', '.join(sorted(lacking))} must be scored again too."
                )
            reading = prose if reader else rescoring.sparing_stored_reader(prose, store)
            answers, under = rescoring.rescore(store, chosen, reading), ", ".join(each.name for each in chosen.metrics)
            notify(f"{store.dataset}: scored {count(answers, 'answer')} under {under}.")
