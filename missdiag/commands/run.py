"""`missdiag run`, which is also `python -m precompute`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from missdiag.commands import options
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify


@options.with_protocol
def run(
    protocol: dict[str, Any],
    data: Annotated[str | None, typer.Argument(help=options.DATA_HELP, metavar="DATA", show_default=False)] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="KIND:ARG or NAME=KIND:ARG; repeats. See `missdiag systems`."),
    ] = None,
    db: Annotated[str | None, typer.Option(metavar="FILE", help="The results file to make or extend.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sweep.toml. Other options override it.")
    ] = None,
    metrics: options.Metrics = None,
    judge: options.Judge = None,
    reader: options.Reader = None,
    backend: options.BackendName = None,
    base_url: options.BaseUrl = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Spread the work over N Ray actors.")] = None,
    ray_address: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The Ray cluster to use.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting for each system that has it; repeats."),
    ] = None,
    fresh: Annotated[
        bool | None,
        typer.Option(
            "--fresh/--no-fresh",
            help="Answer these systems again. Their old answers go only once each has a new one.",
            show_default=False,
        ),
    ] = None,
    explain: Annotated[
        bool | None,
        typer.Option(
            "--explain/--no-explain",
            help="After the sweep, find the edges behind every loss, and what each single edge costs.",
            show_default=False,
        ),
    ] = None,
    explain_budget: Annotated[
        int | None, typer.Option(metavar="N", help="With --explain: most answers for one question. Default: 200.")
    ] = None,
    dry_run: Annotated[
        bool | None,
        typer.Option(
            "--dry-run/--no-dry-run",
            help="Only count the graphs, calls and prompt tokens to come. Nothing is asked or written.",
            show_default=False,
        ),
    ] = None,
    file_format: Annotated[
        str, typer.Option("--format", metavar="NAME", help="With --dry-run: table or json.")
    ] = "table",
) -> None:
    """Run systems on every perturbed graph, store the results and print the profile. Run it again to resume."""
    chosen = options.given(data=data, db=db, metrics=metrics, judge=judge, workers=workers, ray_address=ray_address)
    chosen |= options.given(reader=reader, fresh=fresh, explain=explain, explain_budget=explain_budget, dry_run=dry_run)
    chosen |= {"protocol": protocol, "defaults": options.given(backend=backend, base_url=base_url)}
    if system:
        chosen["system"] = [{"spec": spec} for spec in system]
    try:
        from missdiag_core.report.printouts import print_profile, without_scores
        from precompute.sweep.config import SweepConfig
        from precompute.sweep.dry_run import write_costs

        combined = SweepConfig.combine(config, chosen)
        fresh = combined.fresh
        if file_format not in (("table", "json") if combined.dry_run else ("table",)):
            raise MissDiagError("--format is for --dry-run, and is table or json. For results, use `missdiag profile`.")
        sweep = combined.sweep(str(config or "Options"), options.pairs("--set", settings, "max_tokens=512"))
        path = Path(combined.db).expanduser()
        if combined.dry_run:
            print(write_costs(sweep.costs(path), file_format == "json"), end="")
            return
        failed = sweep.run(path)
    except KeyboardInterrupt:
        notify(f"\nStopped. Finished work is stored. To resume, {_again(bool(fresh))}.")
        raise typer.Exit(130) from None
    names, scored = [spec.name for spec in sweep.specs], [metric.name for metric in sweep.scorer.metrics]
    print_profile(path, sweep.dataset.name, names, scored, sweep.dataset.severities)
    if failed:
        raise MissDiagError(f"{count(failed, 'condition')} failed and went unscored. To retry, {_again(fresh)}.")
    if unscored := without_scores(path, sweep.dataset.name, names, scored[0]):
        raise MissDiagError(
            f"{', '.join(unscored)} scored nothing: every question is too long for the model. Use a model or a server "
            "with a larger window, or smaller graphs."
        )
    notify(f"Browse the results with: missdiag dashboard {shlex.quote(combined.db)}")


def _again(fresh: bool) -> str:
    """The command itself is not printed, since it may hold a password."""
    return "run the same command with --no-fresh at its end" if fresh else "run the same command again"
