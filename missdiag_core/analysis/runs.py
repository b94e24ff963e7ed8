"""What was run: feasibility, sizes, progress, cost and settings."""

import numpy as np
import pandas as pd

from missdiag_core.analysis.memory import remembered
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
    """Each system's progress, how its replies ended, and what asking it again has shown. A graph counts once.

    If the file has several draws or the placebo, it also says how many draws of either a system has begun.
    """
    progress = study.systems[["answered", "planned", "failed", "too_long"]]
    if study.stored_draws > 1 or study.has_placebo:
        coverage = study.queries.coverage().rename(columns={"placebo": "placebo_draws"})
        progress = progress.join(coverage.reindex(progress.index, fill_value=0))
    replies = study.replies[["abstained", "unreadable", "cut_off"]]
    return progress.join(replies).assign(asked_again=study.systems["verdict"].fillna("")).reset_index()


def cost_per_answer(study: Study) -> pd.DataFrame:
    """By system: `Queries.costs`, for those that have answered anything."""
    costs = study.queries.costs()
    return costs.loc[[system for system in study.systems.index if system in costs.index]].reset_index()


def spending(study: Study) -> pd.DataFrame:
    """What each run spent on each system, the latest first. NaN is unknown, as is all of a run of an earlier format."""
    table = study.queries.spending().astype({"run": "str"})
    table = table.assign(run=table["run"].str[:16].str.replace("T", " "))
    numbers = table.drop(columns=["system", "run"]).astype(float)
    numbers.loc[numbers["calls"].isna()] = np.nan
    # Some servers give no counts.
    numbers.loc[(numbers["calls"] > 0) & (numbers["prompt_tokens"] == 0), ["prompt_tokens", "reply_tokens"]] = np.nan
    return table[["system", "run"]].join(numbers)


def decoding(study: Study, system: str) -> str | None:
    """How its model chose its words. A server need not do as it is asked."""
    settings = study.systems.at[system, "settings"]
    if settings.get("backend") != "openai" or settings.get("decoding") != "greedy":
        return settings.get("decoding")
    words = {False: "greedy", True: "sampled, since the server takes no temperature", None: "decoding not recorded"}
    return words[_sampled(study).get(system)]


@remembered
def _sampled(study: Study) -> dict[str, bool | None]:
    return study.queries.sampled()


def settings(study: Study, system: str) -> pd.DataFrame:
    """A system's stored settings, and the versions of the software that ran it."""
    row = study.systems.loc[system]
    values = row["settings"] | {"decoding": decoding(study, system)}
    values |= {f"{package} version": version for package, version in row["versions"].items()}
    return pd.DataFrame(
        [(key, str(value)) for key, value in values.items() if value is not None], columns=["setting", "value"]
    )
