"""The command-line options that several commands share. Importing this stays cheap, for the sake of `--help`."""

import gc
import io
import logging
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from missdiag_core.errors import MissDiagError
from missdiag_core.notices import LOGGER, notify


def _protocol(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    option = typer.Option(flag, help=text, metavar=metavar, rich_help_panel="Data and protocol", show_default=False)
    return Annotated[kind | None, option]


DATA_HELP = "A file of questions, atlas:dev, kgqagen:dev or hf:OWNER/NAME:SPLIT."
KG_COLUMN_HELP = "The graph's column for head, relation, tail or a node's name, by name or number; repeats."
Database = Annotated[Path, typer.Argument(metavar="DB", help="A results file.", show_default=False)]
Data = Annotated[str, typer.Argument(help=DATA_HELP, metavar="DATA", show_default=False)]
_PROTOCOL = {
    "severities": _protocol(
        list[float], "--severity", "A", "Share of edges to remove; repeats. Default: 0.1, 0.3, 0.5."
    ),
    "context": _protocol(int, "--context", "K", "Most context edges to add to a graph. Default: 2."),
    "background": _protocol(
        list[str], "--background", "FILE", "Where context edges come from; repeats. Default: the data."
    ),
    "kg": _protocol(str, "--kg", "FILE", "One big graph to cut each question's support from."),
    "hops": _protocol(int, "--hops", "H", "With --kg: how far from the sources the support reaches."),
    "max_degree": _protocol(int, "--max-degree", "N", "With --kg: most edges to follow from one node. Default: 100."),
    "kg_columns": _protocol(list[str], "--kg-column", "PART=NAME", KG_COLUMN_HELP),
    "seed": _protocol(int, "--seed", "N", "Seeds every order and draw. Default: 0."),
    "draws": _protocol(int, "--draws", "N", "Removals for each operator and severity. Default: 1."),
    "placebo": _protocol(bool, "--placebo", None, "Also answer each complete graph with its edges in another order."),
    "mask_names": _protocol(bool, "--mask-names", None, "Replace entities' names with ones that mean nothing."),
    "limit": _protocol(int, "--limit", "N", "Use only the first N rows."),
    "name": _protocol(str, "--name", "NAME", "The data set's name in the results file."),
    "columns": _protocol(list[str], "--column", "FIELD=NAME", "Your name for a field, as question=query; repeats."),
    "skip_invalid": _protocol(bool, "--skip-invalid", None, "Count broken rows and go on, instead of stopping."),
}
Metrics = Annotated[list[str] | None, typer.Option("--metric", metavar="NAME", help="Score only this metric; repeats.")]
Judge = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="A language model to judge semantic_f1, or `encoder` (the default)."),
]
Reader = Annotated[
    str | None, typer.Option(metavar="MODEL", help="A model to read replies that are prose, or `default`.")
]
BackendName = Annotated[
    str | None,
    typer.Option("--backend", metavar="NAME", help="auto (the default), transformers, ctranslate2 or openai."),
]
BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server. Its key is read from OPENAI_API_KEY.")
]


def given(**options: Any) -> dict[str, Any]:
    """Those that the user set."""
    return {key: value for key, value in options.items() if value not in (None, [], ())}


def pairs(flag: str, texts: Sequence[str] | None, example: str) -> dict[str, str]:
    """The values of a repeated KEY=VALUE option, by key. `example` is for the message if one is malformed."""
    found: dict[str, str] = {}
    for text in texts or ():
        key, _, value = text.partition("=")
        if not value:
            # What follows the name may be a password.
            name = re.sub(r"[^\w=].*", "…", text, flags=re.DOTALL)
            raise MissDiagError(f"{flag} {name}: write it with an equals sign, as in {example}.")
        if found.get(key := key.strip().lower(), value) != value:
            notify(f"Warning: {flag} gives {key} several values. Only the last is used.")
        found[key] = value
    return found


def with_protocol(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the protocol's options. Those that the user set reach it as one argument, `protocol`."""

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        protocol = given(**{name: arguments.pop(name) for name in _PROTOCOL})
        if "columns" in protocol:
            protocol["columns"] = pairs("--column", protocol["columns"], "question=query")
        if "kg_columns" in protocol:
            protocol["kg_columns"] = pairs("--kg-column", protocol["kg_columns"], "head=source")
        command(**arguments, protocol=protocol)

    own = [parameter for name, parameter in signature(command).parameters.items() if name != "protocol"]
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _PROTOCOL.items()]
    vars(gathering)["__signature__"] = Signature([*own, *added])
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
    return gathering


class Command(TyperCommand):
    """Warns of an option that takes one value and is given several."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, uses = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(uses).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                flag, last = option.opts[0], values[option.name]
                notify(f"Warning: {flag} takes one value and was given {times}. Only the last, {last}, is used.")
        return super().parse_args(ctx, args)


def launch(app: typer.Typer, name: str) -> None:
    """Run a command line. A user's mistake gets one message and no traceback."""
    # Graphs are millions of small tuples with no cycles, which the default threshold would scan again and again.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results hold Δ and any name, which a pipe on Windows or in an ASCII locale could not take.
        sys.stdout.reconfigure(encoding="utf-8")
    LOGGER.addHandler(logging.StreamHandler(sys.stderr))
    LOGGER.propagate = False
    try:
        app(prog_name=name)
    except MissDiagError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
