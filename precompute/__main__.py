import typer

from precompute.command import run
from precompute.options import launch

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
app.command()(run)
launch(app, "python -m precompute")
