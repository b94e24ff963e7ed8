"""The command-line options that several commands share. Importing this stays cheap, for the sake of `--help`."""

import gc
import io
import logging
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand

from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import LOGGER, notify

DATA_HELP = "A file of questions, atlas:dev, kgqagen:dev or hf:OWNER/NAME:SPLIT."
Database = Annotated[Path, typer.Argument(metavar="DB", help="A results file.", show_default=False)]
Data = Annotated[str, typer.Argument(help=DATA_HELP, metavar="DATA", show_default=False)]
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
        protocol = given(**{option.name: arguments.pop(option.name) for option in fields(Protocol)})
        for option in fields(Protocol):
            if option.name in protocol and (example := option.metadata.get("example")):
                protocol[option.name] = pairs(option.metadata["usage"].split()[0], protocol[option.name], example)
        command(**arguments, protocol=protocol)

    own = [parameter for name, parameter in signature(command).parameters.items() if name != "protocol"]
    added = list(map(_parameter, fields(Protocol)))
    vars(gathering)["__signature__"] = Signature([*own, *added])
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
    return gathering


def _parameter(option: Field[Any]) -> Parameter:
    """A list or a dict is an option that repeats. What is no plain number arrives as text, for `Protocol` to check."""
    kinds: dict[Any, Any] = {bool: bool, int: int, int | None: int, tuple[float, ...]: list[float]}
    repeats, (flag, _, word) = get_origin(option.type) in (tuple, dict), option.metadata["usage"].partition(" ")
    text = option.metadata["description"] + " Repeats." * repeats
    declared = typer.Option(
        flag, help=text, metavar=word or None, rich_help_panel="Data and protocol", show_default=False
    )
    kind = kinds.get(option.type, list[str] if repeats else str)
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, declared])


class Command(TyperCommand):
    """Warns of an option that takes one value and is given several. Several data sets or systems are refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, uses = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(uses).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                flag, last = option.opts[0], values[option.name]
                # With only the last, a gate would pass, or a removal end, with the others untouched.
                if flag.endswith(("-dataset", "-system")):
                    raise MissDiagError(f"{ctx.info_name} takes one {flag}, and was given {times}. Run it for each.")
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
