import typer

from missdiag.commands.options import launch
from missdiag.commands.run import run

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
app.command()(run)
launch(app, "python -m precompute")
