"""The paper's tables, shaped like our own. They are read from `data/published` and never enter a results file."""

import numpy as np
import pandas as pd

from missdiag_core.analysis.slices import partition_of
from missdiag_core.analysis.study import Study
from missdiag_core.resources import DATA

SEVERITY = 0.3
LABEL = "{} (published)"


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
        for row in published.itertuples():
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
