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
    """By system: `Queries.costs`, for those that have answered anything. NaN is unknown."""
    costs = study.queries.costs()
    return _with_unknowns(study, costs.loc[[name for name in study.systems.index if name in costs.index]].reset_index())


def spending(study: Study) -> pd.DataFrame:
    """What each run spent on each system, the latest first. Runs of earlier formats are in `unknown_spending`."""
    table = study.queries.spending().dropna(subset="graphs").astype({"run": "str"})
    return _with_unknowns(study, table.assign(run=table["run"].str[:16].str.replace("T", " ")))


def unknown_spending(study: Study) -> list[str]:
    """The systems that were run by a release which did not tell what it spent from what it took from the cache."""
    table = study.queries.spending()
    return [name for name in study.systems.index if name in set(table.loc[table["graphs"].isna(), "system"])]


def _with_unknowns(study: Study, costs: pd.DataFrame) -> pd.DataFrame:
    """We do not see the calls that a user's own system makes, and some servers count no tokens."""
    costs = costs.astype(dict.fromkeys(costs.columns.difference(["system", "run"]), float)).reset_index(drop=True)
    tokens = ["prompt_tokens", "reply_tokens"]
    costs.loc[(costs["calls"] > 0) & (costs["prompt_tokens"] == 0), tokens] = np.nan
    is_custom = costs["system"].map(study.systems["family"]) == "custom"
    costs.loc[is_custom, costs.columns.intersection(["calls", "cached_calls", *tokens])] = np.nan
    return costs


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
