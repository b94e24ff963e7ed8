"""The functions behind `import missdiag`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, Literal, overload

import pandas as pd

from missdiag._arguments import checked
from missdiag._results import File, Results, as_list
from missdiag_core.datasets.dataset import Dataset
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.locate import rows_of
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from precompute.engine.prose_reader import ProseReader
from precompute.sweep.explain.search import DEFAULT_BUDGET
from precompute.sweep.judges import make_scorer
from precompute.sweep.run import Sweep
from precompute.sweep.specs import check_systems, model_settings, with_settings, with_wrapped
from precompute.systems.registry import SystemSpec, parse_spec

Systems = Sequence[Any] | Mapping[str, Any]


def load(data: File | pd.DataFrame | Iterable[Mapping[str, Any]], **options: Any) -> Dataset:
    """Read questions under a protocol, and check all of it.

    Args:
        data: A file of questions, a name such as "atlas:dev", a DataFrame or a list of dicts. The last two are read as
            a file of JSON Lines is, and are named after their content unless `name` is given.
        options: The keys of `[protocol]` in a `sweep.toml`. `operators` may also hold functions, or be a dict by name.

    Returns:
        The data set, for `run` or `perturb`.
    """
    given = {key: value for key, value in options.items() if value is not None}
    protocol = Protocol.parse(given, "load")
    return load_dataset(os.fspath(data) if isinstance(data, str | os.PathLike) else rows_of(data), protocol)


# So that `help` and a notebook's completion show the options.
_OPTIONS = [Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in vars(Protocol()).items()]
vars(load)["__signature__"] = signature(load).replace(parameters=[signature(load).parameters["data"], *_OPTIONS])


@checked
def perturb(dataset: Dataset, *, audit: bool = False) -> Iterator[dict[str, Any]]:
    """Every perturbed graph, for a system that runs elsewhere.

    Args:
        dataset: What `load` returned.
        audit: Add infeasible conditions, gold answers and removed edges. Those are not for a system's eyes.

    Yields:
        The rows that `missdiag perturb` writes, one for each condition.
    """
    yield from dataset.rows(audit)


@overload
def run(dataset: Dataset, systems: Systems, db: File, *, dry_run: Literal[True], **options: Any) -> pd.DataFrame: ...
@overload
def run(dataset: Dataset, systems: Systems, db: File, **options: Any) -> Results: ...
@checked  # type: ignore[misc]
def run(
    dataset: Dataset,
    systems: Any,
    db: File,
    *,
    metrics: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    fresh: bool = False,
    explain: bool | None = None,
    explain_budget: int = DEFAULT_BUDGET,
    reader: str | None = None,
    dry_run: bool = False,
) -> Results | pd.DataFrame:
    """Sweep, or resume a sweep. Failed conditions are reported, and retried by the next call.

    Args:
        dataset: What `load` returned.
        systems: Specs such as "hub", functions, services, or objects with `answer_batch`: in a list, or by name in a
            dict.
        db: The results file to make or extend.
        metrics: Score only these. By default, all.
        settings: For every system that has them, as with `--set`. A function gets them as keyword arguments.
        fresh: Answer these systems again. Their old answers go only once each has a new one.
        explain: After the sweep, find the edges behind every loss, and what each single edge costs. By default,
            only fresh answers are explained, where the old ones were.
        explain_budget: With `explain`: the most answers to ask of a system for one question.
        reader: A model to read replies that are prose, as with `--reader`.
        dry_run: Ask and write nothing, and return the rows of `missdiag run --dry-run --format json` as a table.

    Returns:
        The results of these systems, over all that the file holds of the data set.

    Raises:
        MissDiagError: If the file holds other data, or another system's answers, under one of these names;
            or if fresh answers cover less than the old ones, which then stay.
    """
    defaults = {"seed": dataset.identity["seed"], **model_settings(settings or {})}
    named = systems.items() if isinstance(systems, Mapping) else [(None, system) for system in as_list(systems)]
    if not (specs := [_spec(name, system, defaults) for name, system in named]):
        raise MissDiagError("run: name at least one system.")
    if explain_budget < 1:
        raise MissDiagError("run: explain_budget must be at least 1.")
    specs = with_settings(with_wrapped(specs), settings or {})
    check_systems(specs)
    scorer, prose = make_scorer(as_list(metrics), None, defaults), ProseReader.named(reader, defaults)
    sweep = Sweep(dataset, specs, scorer, fresh=fresh, explain=explain, explain_budget=explain_budget, reader=prose)
    if dry_run:
        return pd.DataFrame(cost.record() for cost in sweep.costs(Path(db).expanduser()))
    sweep.run(Path(db).expanduser())
    return Results(db, dataset=dataset.name, systems=[spec.name for spec in specs])


def _spec(name: str | None, system: Any, defaults: Mapping[str, Any]) -> SystemSpec:
    if isinstance(system, str):
        spec = parse_spec(system, defaults=defaults)
        return replace(spec, name=name or spec.name)
    own = getattr(system, "__name__", type(system).__name__)
    return SystemSpec(name or own, "python", own, defaults=defaults, target=system)
