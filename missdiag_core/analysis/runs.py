"""What was run: feasibility, sizes, progress, cost and settings."""

import pandas as pd

from missdiag_core.analysis.study import Study
from missdiag_core.protocol.conditions import REASONS


def feasibility(study: Study, severity: float) -> pd.DataFrame:
    """How many instances each operator is feasible for, and how many it is not for each reason."""
    table = study.queries.feasibility(severity, study.operators)
    return table.assign(why=table["status"].map(REASONS).fillna(""))


def graph_sizes(study: Study) -> pd.DataFrame:
    """The least, median, mean and greatest numbers of edges and of gold answers."""
    columns = {"support_edges": "support edges", "context_edges": "context edges", "answer_count": "gold answers"}
    sizes = study.instances[list(columns)].rename(columns=columns).astype(float)
    return sizes.agg(["min", "median", "mean", "max"]).T.reset_index(names="per instance")


def work(study: Study) -> pd.DataFrame:
    """Each system's progress, replies and cost. A graph counts once, whether or not the cache held the reply.

    If the file has several draws or the placebo, it also says how many draws of either a system has begun.
    """
    progress = study.systems[["answered", "planned", "failed", "too_long", "seconds"]]
    if study.stored_draws > 1 or study.has_placebo:
        coverage = study.queries.coverage().rename(columns={"placebo": "placebo_draws"})
        progress = progress.join(coverage.reindex(progress.index, fill_value=0))
    costs = study.queries.costs().reindex(progress.index, fill_value=0).astype(int)
    return progress.join(study.replies[["abstained", "unreadable", "cut_off"]]).join(costs).reset_index()


def settings(study: Study, system: str) -> pd.DataFrame:
    """A system's stored settings, and the versions of the software that ran it."""
    row = study.systems.loc[system]
    values = row["settings"] | {f"{package} version": version for package, version in row["versions"].items()}
    return pd.DataFrame(
        [(key, str(value)) for key, value in values.items() if value is not None], columns=["setting", "value"]
    )
