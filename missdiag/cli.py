"""The command line. Commands import what they need only when they run, so that `--help` answers at once."""

from collections.abc import Callable

import typer

from missdiag.commands import data, results, serve, systems
from missdiag.commands.options import launch
from missdiag.commands.run import run
from missdiag.commands.train import train

app = typer.Typer(
    help="Find out how a knowledge-graph QA system breaks once facts go missing. Start with: missdiag demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Look at results": (serve.demo, serve.dashboard, results.profile, results.report),
    "Make results": (run, train, results.rescore, systems.systems),
    "Work with data": (data.validate, data.perturb),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    launch(app, "missdiag")
