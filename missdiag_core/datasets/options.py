"""The protocol's options. The command line, `sweep.toml` and `missdiag.load` all take theirs from here."""

import os
import re
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from missdiag_core.protocol.graph import EDGES_PER_NODE
from missdiag_core.protocol.rdf_terms import local_name

DEFAULT_SEVERITIES = (0.1, 0.3, 0.5)
COPY = ".fetched.gz"
"""How the name of a copy of an endpoint's answers ends."""
_MAY_BE_ONE = ("operators", "background", "skip_relations")
KG_COLUMN_HELP = "The graph's column for head, relation, tail or a node's name, by name or number."


def _option(default: Any, usage: str, description: str, **more: Any) -> Any:
    """`usage` is its flag, and a word for its value if it takes one. `more` has pydantic's limits, or an `example`."""
    return field(default_factory=lambda: copy(default), metadata={"usage": usage, "description": description, **more})


@dataclass(frozen=True)
class Protocol:
    """A plain class, since the command line reads its fields for `--help`, which need not wait for pydantic."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"allow_inf_nan": False}

    operators: tuple[Any, ...] = _option(
        ("paper",),
        "--operator [NAME=]KIND[:ARG]",
        "What to do to each graph: paper (the default: its four operators), one of those, wrong_fact, "
        "conflicting_fact, snapshot:FILE, file:FILE or python:FILE.py:NAME.",
        min_length=1,
    )
    severities: tuple[float, ...] = _option(
        DEFAULT_SEVERITIES, "--severity A", "Share of edges to remove. Default: 0.1, 0.3, 0.5.", min_length=1
    )
    context: int = _option(2, "--context K", "Most context edges to add to a graph. Default: 2.", ge=0)
    background: tuple[str, ...] = _option((), "--background FILE", "Where context edges come from. Default: the data.")
    kg: str | None = _option(None, "--kg FILE|URL", "One big graph, or a SPARQL endpoint, to cut supports from.")
    hops: int | None = _option(None, "--hops H", "With --kg: how far from the sources the support goes.", ge=1, le=10)
    reach: int | str | None = _option(
        None,
        "--reach H|all",
        "Give systems only the edges that are still within H steps of a source. Default: --hops, else all.",
    )
    max_degree: int | None = _option(
        None, "--max-degree N", "With --kg: most edges to follow from one node. Default: 100.", ge=1
    )
    skip_relations: tuple[str, ...] = _option(
        (), "--skip-relation PATTERN", "With --kg: a relation to leave out, by its name or IRI. * stands for any text."
    )
    kg_columns: dict[str, str] = _option({}, "--kg-column PART=NAME", KG_COLUMN_HELP, example="head=source")
    seed: int = _option(0, "--seed N", "Seeds every order and draw. Default: 0.")
    draws: int = _option(1, "--draws N", "Removals for each operator and severity. Default: 1.", ge=1, le=100)
    placebo: bool = _option(False, "--placebo", "Also answer each complete graph with its edges in another order.")
    mask_names: bool = _option(False, "--mask-names", "Replace entities' names with ones that mean nothing.")
    limit: int | None = _option(None, "--limit N", "Use only the first N questions.", ge=1)
    name: str | None = _option(None, "--name NAME", "The data set's name in the results file.", min_length=1)
    columns: dict[str, str] = _option(
        {}, "--column FIELD=NAME", "Your name for a field, as question=query.", example="question=query"
    )
    skip_invalid: bool = _option(False, "--skip-invalid", "Count broken rows and go on, instead of stopping.")

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        """From what a user wrote. `where` begins any message."""
        from pydantic import TypeAdapter

        from missdiag_core.settings import checked

        given = {key: _listed(value) if key in _MAY_BE_ONE else _path_as_text(value) for key, value in values.items()}
        return checked(TypeAdapter(cls).validate_python, given, [each.name for each in fields(cls)], where)

    def __post_init__(self) -> None:
        if not all(0 <= severity <= 1 for severity in self.severities):
            raise ValueError(
                f"severities: each is a share from 0 to 1 (got {', '.join(map('{:g}'.format, self.severities))})"
            )
        object.__setattr__(self, "severities", tuple(sorted({abs(float(each)) for each in self.severities})))
        reach = str(self.reach).strip().lower()
        if self.reach is not None and reach != "all" and not (reach.isdecimal() and 1 <= int(reach) <= 100):
            raise ValueError(f"reach: write a number of steps from 1 to 100, or all (got {self.reach!r})")
        if (self.kg is None) != (self.hops is None):
            raise ValueError("--kg and --hops go together: give both or neither")
        if self.max_degree is not None and self.kg is None:
            raise ValueError("--max-degree goes with --kg")
        if self.skip_relations and self.kg is None:
            raise ValueError("--skip-relation goes with --kg")
        if any(is_url(each) and each != self.kg for each in self.background):
            raise ValueError("--background is a file. An endpoint's own context edges come with --kg")
        if self.kg_columns and self.kg is None and not self.background and "snapshot:" not in str(self.operators):
            raise ValueError("--kg-column goes with --kg or --background")

    @property
    def at_endpoint(self) -> bool:
        """Whether `kg` is an endpoint, or a copy of what one gave."""
        return self.kg is not None and (is_url(self.kg) or self.kg.endswith(COPY))

    @property
    def most_edges(self) -> int:
        return self.max_degree or EDGES_PER_NODE

    def skips(self, relation: str) -> bool:
        return any(matches(pattern, relation) for pattern in self.skip_relations)

    @property
    def steps_in_reach(self) -> int | None:
        """None is all."""
        if self.reach is None:
            return self.hops
        return int(text) if (text := str(self.reach).strip()).isdecimal() else None


def is_url(name: str) -> bool:
    return name.strip().lower().startswith(("http://", "https://"))


def matches(pattern: str, relation: str) -> bool:
    """Whether a pattern of `--skip-relation` fits the whole of a relation, or the end of its IRI."""
    expression = ".*".join(map(re.escape, pattern.split("*")))
    return any(re.fullmatch(expression, name) for name in (relation, local_name(relation) if "://" in relation else ""))


def _listed(value: Any) -> tuple[Any, ...]:
    """One item may stand for a list, and a dict for its pairs of a name and an item."""
    items = value.items() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    return tuple(map(_path_as_text, items))


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
