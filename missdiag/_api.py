"""The functions behind `import missdiag`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.analysis import causes, profiles, slices
from missdiag_core.datasets.load import Dataset, load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.budget import DEFAULT_SEVERITIES
from missdiag_core.protocol.export import condition_rows
from missdiag_core.report.charts import chart_named
from missdiag_core.report.profile_text import open_view
from precompute.llm.pipeline import PipelineSettings
from precompute.sweep.judges import make_scorer
from precompute.sweep.run import Sweep
from precompute.systems.registry import SystemSpec, parse_spec

File = str | os.PathLike[str]
_FIGURES = {"profile": "profiles", "curves": "severity", "slices": "slices", "causes": "causes"}


def load(
    data: File,
    *,
    severities: Sequence[float] = DEFAULT_SEVERITIES,
    context: int = 2,
    background: Sequence[File] = (),
    kg: File | None = None,
    hops: int | None = None,
    seed: int = 0,
    limit: int | None = None,
    name: str | None = None,
    columns: Mapping[str, str] | None = None,
    skip_invalid: bool = False,
) -> Dataset:
    """Read a file or a benchmark under a protocol, and check all of it.

    Args:
        data: A file of questions, or a name such as "atlas:dev".
        severities: The shares of edges to remove.
        context: The most context edges to add to a graph.
        background: Files that context edges come from. By default, the data itself.
        kg: One big graph to cut each question's support from, `hops` steps out from its sources.
        hops: Goes with `kg`.
        seed: Seeds every order and draw.
        limit: Use only so many of the first rows.
        name: The data set's name in a results file.
        columns: The file's own names for our fields, such as {"question": "query"}.
        skip_invalid: Count broken rows and go on, instead of raising.

    Returns:
        The data set, for `run` or `perturb`.
    """
    values = {key: value for key, value in locals().items() if key != "data" and value is not None}
    values["background"] = list(map(os.fspath, _listed(background)))
    return load_dataset(os.fspath(data), Protocol.parse(values | ({"kg": os.fspath(kg)} if kg else {}), "load"))


def perturb(dataset: Dataset, *, audit: bool = False) -> Iterator[dict[str, Any]]:
    """Every perturbed graph, for a system that runs elsewhere.

    Args:
        dataset: What `load` returned.
        audit: Add infeasible conditions, gold answers and removed edges. Those are not for a system's eyes.

    Yields:
        The rows that `missdiag perturb` writes, one for each condition.
    """
    for instance in dataset:
        yield from condition_rows(instance, dataset.severities, audit)


def run(
    dataset: Dataset,
    systems: Sequence[Any] | Mapping[str, Any],
    db: File,
    *,
    metrics: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    fresh: bool = False,
) -> "Results":
    """Sweep, or resume a sweep. Failed conditions are reported, and retried by the next call.

    Args:
        dataset: What `load` returned.
        systems: Specs such as "hub", functions, or objects with `answer_batch`: in a list, or by name in a dict.
        db: The results file to make or extend.
        metrics: Score only these. By default, all.
        settings: For every system that has them, as the `[defaults]` of a sweep.toml.
        fresh: Answer these systems again. Their old answers go only once the new ones are in.

    Returns:
        The results of these systems, over all that the file holds of the data set.

    Raises:
        MissDiagError: If the file holds other data, or another system's answers, under one of these names.
    """
    PipelineSettings.parse(settings or {}, "settings")
    defaults = {"seed": dataset.identity["seed"], **(settings or {})}
    named = systems.items() if isinstance(systems, Mapping) else [(None, system) for system in _listed(systems)]
    if not (specs := [_spec(name, system, defaults) for name, system in named]):
        raise MissDiagError("run: name at least one system.")
    Sweep(dataset, specs, make_scorer(_listed(metrics), None, defaults), fresh=fresh).run(Path(db).expanduser())
    return Results(db, dataset=dataset.name, systems=[spec.name for spec in specs])


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _spec(name: str | None, system: Any, defaults: Mapping[str, Any]) -> SystemSpec:
    if isinstance(system, str):
        return parse_spec(f"{name}={system}" if name else system, defaults=defaults)
    own = getattr(system, "__name__", type(system).__name__)
    return SystemSpec(name or own, "python", own, defaults=defaults, target=system)


class Results:
    """A results file under a choice of data set, systems, metric, severity and cohort. Figures are in points.

    Args:
        db: The results file. It is only read.
        dataset: Needed if the file holds several.
        systems: By default, all that have finished.
        metric: By default, exact_f1.
        severity: By default 0.3, or the nearest to it.
        cohort: "common" for the instances feasible for every operator, or "feasible" for each operator's own.
    """

    def __init__(
        self,
        db: File,
        *,
        dataset: str | None = None,
        systems: Sequence[str] = (),
        metric: str | None = None,
        severity: float | None = None,
        cohort: str = "common",
    ) -> None:
        self._view = open_view(Path(db).expanduser(), dataset, _listed(systems), metric, severity, cohort)

    def profile(self) -> pd.DataFrame:
        """One row per system and operator, with the columns of `missdiag profile --format json`, and `p_holm`."""
        return profiles.profile(self._view)[[*profiles.PUBLIC_COLUMNS, "p_holm"]]

    def curves(self) -> pd.DataFrame:
        """The profile at every severity, with the share of edges really removed."""
        return profiles.curves(self._view)[[*profiles.PUBLIC_COLUMNS, "p_holm", "realised"]]

    def slices(self, by: str = slices.PAPER) -> pd.DataFrame:
        """By paper, answers, size, hops, evidence, removed or metadata:COLUMN. The mean of all but the controls."""
        columns = ["slice", "operator", "n", "complete", "delta", "ci_low", "ci_high", "p_holm"]
        return self._slices(by).reindex(columns=columns)

    def causes(self) -> pd.DataFrame:
        """Losses and gains by cause. For a system and operator, `points` adds up to Δ."""
        return causes.causes(self._view)

    def figure(self, name: str = "profile") -> Figure:
        """The dashboard's plotly figure: profile, curves, slices or causes."""
        if name not in _FIGURES:
            raise unknown_name("figure", name, _FIGURES)
        return chart_named(_FIGURES[name], self._view, {}).draw()

    def _slices(self, by: str) -> pd.DataFrame:
        if by not in (known := slices.dimensions(self._view.study)):
            raise unknown_name("slice", by, known)
        return slices.slice_table(self._view, slices.Slicing(by), self._view.under_test)
