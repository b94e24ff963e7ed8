"""What did the paper find? Its tables are read from `data/published`, and never enter a results file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from missdiag_core.findings.causes import EXACT
from missdiag_core.findings.metrics import BARS_KEY, BOTH_METRICS, metric_bars, metrics_table
from missdiag_core.findings.profile.heatmap import profile_heatmap
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.profile.sections import heatmap_key, profile_table
from missdiag_core.findings.slices import GAP_KEY, partition_of, slice_bars, slices_table
from missdiag_core.resources import DATA
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Parameters, Section, Table, nowhere
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View

SEVERITY = 0.3
LABEL = "{} (published)"
PUBLISHED_CREDIT = (
    "Published by Wang, Dong, Liu and Ren in “MissDiag: Diagnostic Evaluation of Incomplete-Knowledge Robustness in "
    "KGQA and KG-RAG”, on KGQAGen-10k dev at α = 0.3. Not measured here, and shown without intervals."
)
_PAPER = Stamp("KGQAGen-10k dev, as published", "exact F1", f"{SEVERITY}", "the paper's", ())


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
        kind, model = study.systems.at[system, "kind"], str(study.systems.at[system, "settings"].get("model"))
        for row in () if study.systems.at[system, "settings"].get("instructions") else published.itertuples():
            if row.kind == kind and (kind != "direct" or _labelled(model).lower() == row.system.lower()):
                found[system] = row.system
    return found


def beside_published(own: pd.DataFrame, published: pd.DataFrame, pairs: dict[str, str]) -> pd.DataFrame:
    """The published rows, each system followed by those of ours that match it."""
    parts = []
    for name, rows in published.groupby("system", sort=False):
        parts += [rows, own[own["system"].map(pairs) == name].assign(published=False)]
    return pd.concat([part for part in parts if len(part)], ignore_index=True)


def _labelled(model: str) -> str:
    return LABEL.format(model.rpartition("/")[2])


# Sections. They need no view, so that their page has something to show before any run.


def _profiles(view: View | None, _: Options) -> Iterator[Section]:
    rows, stamp, warnings = published_profile(), _PAPER.in_measure(), []
    if view and view.study.is_paper and EXACT in view.study.metrics and SEVERITY in view.study.severities:
        view = replace(view, metric=EXACT, severity=SEVERITY)
        if pairs := counterparts(view.study, view.systems):
            rows = beside_published(profile(view), rows, pairs)
            stamp = Stamp.measuring(view, dataset=f"{view.study.dataset} beside {_PAPER.dataset}", systems=tuple(pairs))
            warnings = [
                f"A row without “(published)” is yours, on {view.study.dataset}, in exact F1 at α = {SEVERITY}. The "
                "paper's pipelines ran on Qwen2.5-7B-Instruct. Where the data or the model differs, compare "
                "patterns only.",
                *stamp.notes,
            ]
    yours = set(rows.loc[~rows["published"], "system"])

    def leads_to(cell: dict[str, Any]) -> Parameters | None:
        return cell | {"metric": EXACT, "severity": SEVERITY} if cell["system"] in yours else None

    yield Section(
        "Published",
        "The paper's figures, drawn like your own: each cell is Δ in points of exact F1, and brown is a loss.",
        finding=[PUBLISHED_CREDIT],
        warnings=warnings,
        exhibits=[
            Chart(
                "The published profiles",
                partial(profile_heatmap, rows, "exact F1"),
                stamp,
                heatmap_key(rows),
                leads_to=leads_to,
            ),
            Folded(
                "Published profiles, as a table",
                "table",
                lambda: [Table("published_profiles", profile_table(rows), stamp)],
            ),
        ],
    )


def _metrics(_: View | None, __: Options) -> Iterator[Section]:
    def content() -> Iterator[Section]:
        rows, stamp = published_metrics(), replace(_PAPER, metric=BOTH_METRICS).in_measure()
        chart = Chart(
            f"Published Δ under {BOTH_METRICS}", partial(metric_bars, rows), stamp, [BARS_KEY], leads_to=lambda _: None
        )
        yield Section(
            exhibits=[chart, Table("published_metrics", metrics_table(rows), stamp)],
            notes=["The semantic figures use the language models' own feasible instances, not the 1,050."],
        )

    yield Section(exhibits=[Folded("Published: exact beside semantic F1", "metrics", content)])


def _slices(_: View | None, __: Options) -> Iterator[Section]:
    def content() -> Iterator[Section]:
        rows, key = published_slices(), "The four direct models are averaged."
        stamp = replace(_PAPER, figures=f"{GAP_KEY} {key}").in_measure()
        table = slices_table(rows).rename(columns={"Slice": "Slice (published)"})
        chart = Chart(
            "The published slices",
            partial(slice_bars, rows, "exact F1 (published)"),
            stamp,
            [key],
            leads_to=lambda _: None,
        )
        yield Section(
            exhibits=[chart, Table("published_slices", table, stamp)],
            notes=["As printed: some gaps differ from the subtraction by 0.1."],
        )

    yield Section(exhibits=[Folded("Published: slices, averaged over the four direct models", "slices", content)])


SECTIONS = {"published_profiles": _profiles, "published_metrics": _metrics, "published_slices": _slices}
FINDINGS = tuple(
    Finding(name, "published", sections, nowhere, needs_cohort=False) for name, sections in SECTIONS.items()
)
