"""The command line. Commands import what they need only when they run, so that `--help` answers at once."""

from collections.abc import Callable
from typing import Annotated

import typer

from missdiag.commands import data, manage, results, serve, systems
from missdiag.commands.compare import compare
from missdiag.commands.options import Command, launch
from missdiag.commands.questions import questions
from missdiag.commands.run import run
from missdiag.commands.train import train
from missdiag_core.versions import versions

app = typer.Typer(
    help="Find out how a knowledge-graph QA system breaks once facts go missing. Start with: missdiag demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Look at results": (serve.demo, serve.dashboard, results.profile, compare, results.report),
    "Make results": (run, train, results.rescore, systems.systems),
    "Work with data": (data.validate, data.perturb, questions),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel, cls=Command)(command)

_files = typer.Typer(help="Merge, remove, rename and export what results files hold.", no_args_is_help=True)
for command in (manage.merge, manage.remove, manage.rename, manage.export):
    _files.command(cls=Command)(command)
app.add_typer(_files, name="results", rich_help_panel="Share results")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"missdiag {versions()['missdiag']}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    """The `missdiag` command."""
    launch(app, "missdiag")


def main_run() -> None:
    """`missdiag run` alone, which is what `python -m precompute` is."""
    alone = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
    alone.command(cls=Command)(run)
    launch(alone, "python -m precompute")
