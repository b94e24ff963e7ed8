"""What did the paper find? Its tables are read from `data/published`, and never enter a results file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings import bars
from missdiag_core.findings.causes import EXACT
from missdiag_core.findings.metrics import BOTH_METRICS, POINTS_KEY, metric_points, metrics_table
from missdiag_core.findings.profile.heatmap import profile_heatmap
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.profile.sections import heatmap_key, profile_table
from missdiag_core.findings.slices import GAP_KEY, partition_of, slice_bars, slices_table
from missdiag_core.notices import count
from missdiag_core.resources import DATA
from missdiag_core.sections import plots
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Parameters, Section, Table, nowhere
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.wording import ALPHA_KEY, PAIRED_INTERVALS, listed, points, title_of

SEVERITY = 0.3
LABEL = "{} (published)"
PUBLISHED_CREDIT = (
    "Published by Wang, Dong, Liu and Ren in “MissDiag: Diagnostic Evaluation of Incomplete-Knowledge Robustness in "
    "KGQA and KG-RAG”, on KGQAGen-10k dev at α = 0.3. Not measured here, and with no interval or test."
)
CAVEAT = "The paper's pipelines ran on Qwen2.5-7B-Instruct. Where the data or the model differs, compare patterns only."
_PAPER = Stamp("KGQAGen-10k dev, as published", "exact F1", f"{SEVERITY}", "the paper's", (), citation=PUBLISHED_CREDIT)
_NO_COUNTERPART = "no counterpart"


# Numbers


def _long(name: str, keys: list[str]) -> pd.DataFrame:
    wide = pd.read_csv(DATA / "published" / f"{name}.csv")
    table = wide.melt(keys, var_name="operator", value_name="delta", ignore_index=False).sort_index(kind="stable")
    unknown = {"ci_low": np.nan, "ci_high": np.nan, "p_holm": np.nan, "distinct": True, "note": ""}
    unknown |= {"dataset": "published", "n_all": np.nan, "complete_all": np.nan}
    return table.reset_index(drop=True).assign(**unknown, keeps_orphans=False, severity=SEVERITY, published=True)


def published_profile() -> pd.DataFrame:
    table = _long("profiles", ["family", "system", "kind", "n", "complete"])
    return table.assign(system=table["system"].map(_labelled), metric="exact_f1")


def published_metrics() -> pd.DataFrame:
    semantic = _long("semantic", ["system"]).assign(metric="semantic_f1", n=np.nan)
    exact = published_profile().query("kind == 'direct'")
    return pd.concat([exact, semantic.assign(system=semantic["system"].map(_labelled))], ignore_index=True)


def published_slices() -> pd.DataFrame:
    table = _long("slices", ["slice", "n", "complete"])
    return table.assign(partition=table["slice"].map(partition_of))


def counterparts(study: Study, systems: list[str]) -> dict[str, str]:
    """For each of our systems that the paper has too, its published name: by model if direct, else by kind."""
    published = published_profile().drop_duplicates("system")
    found = {}
    for system in systems:
        kind, settings = study.systems.loc[system, ["kind", "settings"]]
        # A text changes the prompt. A graph network has a setting of the same name, which is a number.
        if isinstance(told := settings.get("instructions"), str) and told:
            continue
        for row in published.itertuples():
            if row.kind == kind and (
                kind != "direct" or _labelled(str(settings.get("model"))).lower() == row.system.lower()
            ):
                found[system] = row.system
    return found


def beside_published(own: pd.DataFrame, published: pd.DataFrame, pairs: dict[str, str]) -> pd.DataFrame:
    """The published rows, each system followed by those of ours that match it; and then the rest of ours."""
    own, parts = own.assign(published=False), []
    for name, rows in published.groupby("system", sort=False):
        parts += [rows, own[own["system"].map(pairs) == name]]
    parts.append(own[~own["system"].isin(pairs)].assign(family=_NO_COUNTERPART))
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


class Beside(NamedTuple):
    """The paper's profiles, with those of the user's systems that can stand beside them."""

    rows: pd.DataFrame
    stamp: Stamp
    left_out: list[str]
    """Which of the user's systems are not among them, and why."""

    @classmethod
    def of(cls, view: View | None) -> "Beside":
        rows, stamp = published_profile(), _PAPER.in_measure()
        if view is None:
            return cls(rows, stamp, [])
        if why := _why_not_comparable(view):
            return cls(rows, stamp, [f"Your systems are not shown, since {why}."])
        asked = view.without_controls(view.asked)
        view = replace(view, metric=EXACT, severity=SEVERITY)
        systems = [name for name in view.under_test if name in asked] if view.included.any() else []
        lacking = [name for name in asked if name not in systems]
        why = f"too few results under these operators, in exact F1 at α = {SEVERITY}"
        left_out = [f"Not shown, with {why}: {listed(lacking, len(lacking))}."] if lacking else []
        if not systems:
            return cls(rows, stamp, left_out)
        own = profile(view)
        rows = beside_published(own[own["system"].isin(systems)], rows, counterparts(view.study, systems))
        dataset = f"{view.study.dataset} beside {_PAPER.dataset}"
        stamp = Stamp.measuring(view, dataset=dataset, systems=tuple(systems), citation=PUBLISHED_CREDIT)
        return cls(rows, stamp, [*left_out, *stamp.notes])

    @property
    def credit(self) -> list[str]:
        """For a chart's key, which goes wherever the chart does."""
        return [PUBLISHED_CREDIT, CAVEAT] if self.stamp.systems else [PUBLISHED_CREDIT]

    def leads_to(self, point: dict[str, Any]) -> Parameters | None:
        return point | {"metric": EXACT, "severity": SEVERITY} if point["system"] in self.stamp.systems else None


def _why_not_comparable(view: View) -> str:
    if not view.study.is_paper:
        return "the paper has none of the operators chosen"
    if EXACT not in view.study.metrics:
        return "they are not scored in exact F1, the paper's metric"
    return "" if SEVERITY in view.study.severities else f"they were not run at α = {SEVERITY}, as the paper's were"


def _labelled(model: str) -> str:
    return LABEL.format(model.rpartition("/")[2])


# Words and figure


def on_published(rows: pd.DataFrame) -> str:
    """From `Beside.rows`: which operator hurts most in the paper, and for how many of the user's systems too."""
    deltas = rows.pivot(index=["published", "system"], columns="operator", values="delta")
    paper = deltas.loc[True]
    worst = paper.mean().idxmax()

    def hurt_most(table: pd.DataFrame) -> str:
        number = (table[worst] > table.drop(columns=worst).max(axis=1)).sum()
        return f"all {number} systems" if 1 < number == len(table) else f"{number} of {count(len(table), 'system')}"

    said = (
        f"In the paper, {title_of(worst)} removal hurts most for {hurt_most(paper)}, and costs them "
        f"{points(paper[worst].min())} to {points(paper[worst].max())} points."
    )
    if rows["published"].all() or (yours := deltas.loc[False]).isna().any(axis=None):
        return said
    return f"{said} Among yours, as measured, it hurts most for {hurt_most(yours)}."


def published_points(rows: pd.DataFrame) -> Figure:
    """A row for each operator, with a mark for each of the paper's systems, and below those for each of the user's."""
    hover = [plots.hover(row, row.system, title_of(row.operator)) for row in rows.itertuples()]
    placed, traces = bars.Rows(rows.assign(label=rows["operator"].map(title_of), hover=hover)), []
    apart = 0 if rows["published"].all() else 0.16
    for published, own in placed.table.groupby("published", sort=False):
        name, colour, symbol = ("Published", plots.GREY, "circle") if published else ("Yours", "#6F5FC9", "diamond")
        trace = bars.points_of(
            own.assign(y=own["y"] + (-apart if published else apart)), "delta", ["system", "operator"]
        )
        trace |= {"type": "scatter", "mode": "markers", "name": name, "showlegend": True}
        traces.append(trace | {"marker": {"color": colour, "symbol": symbol, "size": 10, "opacity": 0.7}})
    return placed.figure(traces, "Points of exact F1 lost")


# Sections. They need no view, so that their page has something to show before any run.


def _overview(view: View | None, _: Options) -> Iterator[Section]:
    beside = Beside.of(view)
    key = ["Each mark is one system.", *beside.credit]
    whose = f"on {view.study.dataset}, in exact F1 at α = {SEVERITY}" if view and beside.stamp.systems else ""
    yours = [f"Yours are {whose}, and without the controls if there are others."] if whose else []
    chart = Chart(
        "The paper's losses" + " beside yours" * bool(beside.stamp.systems),
        partial(published_points, beside.rows),
        beside.stamp,
        key,
        leads_to=beside.leads_to,
    )
    yield Section(
        "Published",
        finding=[on_published(beside.rows)],
        warnings=beside.left_out,
        exhibits=[chart],
        notes=[*yours, ALPHA_KEY],
    )


def _profiles(view: View | None, _: Options) -> Iterator[Section]:
    def content() -> Iterator[Section]:
        rows, stamp, left_out = beside = Beside.of(view)
        yours = ["A row without “(published)” is yours."] if stamp.systems else []
        stamp = replace(stamp, intervals=PAIRED_INTERVALS if stamp.systems else "")
        draw, key = partial(profile_heatmap, rows, "exact F1"), [*yours, *heatmap_key(rows), *beside.credit]
        yield Section(
            warnings=left_out,
            exhibits=[
                Chart("The published profiles", draw, stamp, key, leads_to=beside.leads_to),
                Table("published_profiles", profile_table(rows), stamp.saying(CAVEAT * bool(yours))),
            ],
        )

    yield Section(exhibits=[Folded("System by system", "table", content)])


def _metrics(_: View | None, __: Options) -> Iterator[Section]:
    def content() -> Iterator[Section]:
        caveat = "The semantic figures use the language models' own feasible questions, not the 1,050."
        rows, stamp = published_metrics(), replace(_PAPER, metric=BOTH_METRICS).in_measure()
        title, draw = f"Published losses under {BOTH_METRICS}", partial(metric_points, rows)
        chart = Chart(title, draw, stamp, [POINTS_KEY, caveat, PUBLISHED_CREDIT], leads_to=lambda _: None)
        yield Section(exhibits=[chart, Table("published_metrics", metrics_table(rows), stamp.saying(caveat))])

    yield Section(exhibits=[Folded("The paper's exact and semantic F1", "metrics", content)])


def _slices(_: View | None, __: Options) -> Iterator[Section]:
    def content() -> Iterator[Section]:
        rows, key = published_slices(), "The four direct models are averaged."
        gap = f"{GAP_KEY} As printed, some gaps differ from the subtraction by 0.1."
        stamp = replace(_PAPER, slicing="answers and size").in_measure()
        table = slices_table(rows).rename(columns={"Slice": "Slice (published)"})
        chart = Chart(
            "The published slices",
            partial(slice_bars, rows, "exact F1"),
            stamp,
            [key, PUBLISHED_CREDIT],
            leads_to=lambda _: None,
        )
        yield Section(
            exhibits=[chart, Table("published_slices", table, stamp.saying(f"{key} {gap}"))],
            notes=[gap],
        )

    yield Section(exhibits=[Folded("The paper's slices", "slices", content)])


SECTIONS = {
    "published": _overview,
    "published_profiles": _profiles,
    "published_metrics": _metrics,
    "published_slices": _slices,
}
FINDINGS = tuple(
    Finding(name, "published", sections, nowhere, needs_cohort=False) for name, sections in SECTIONS.items()
)
