"""`missdiag compare`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from missdiag.commands import options, results


def compare(
    db: options.Database,
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="The system to judge.", show_default=False)],
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help="The one to judge it by.", show_default=False)],
    dataset: results.DatasetName = None,
    baseline_db: Annotated[Path | None, typer.Option(metavar="FILE", help="The baseline's file. Default: DB.")] = None,
    baseline_dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="The baseline's data set, paired by id. Default: the same.")
    ] = None,
    severity: results.Severity = None,
    metric: results.Metric = None,
    cohort: results.Cohort = "common",
    file_format: results.Format = "table",
    max_drop: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS",
            help="Exit with 1 if the score falls or the wrong share rises by more, or a run is incomplete.",
        ),
    ] = None,
) -> None:
    """Test one system against another, on the same questions: who scores more, loses more, is wrong more."""
    from missdiag_core.findings.gates import check_gate
    from missdiag_core.report.choices import open_pair
    from missdiag_core.report.printouts import write_comparison

    pair = open_pair(
        db,
        system,
        baseline,
        dataset=dataset,
        baseline_db=baseline_db,
        baseline_dataset=baseline_dataset,
        severity=severity,
        metric=metric,
        cohort=cohort,
        for_gate=max_drop is not None,
    )
    sys.stdout.write(write_comparison(pair, file_format))
    sys.stdout.flush()
    if max_drop is not None:
        check_gate(pair, max_drop)
