"""What was run: feasibility, sizes, progress, cost and settings."""

import pandas as pd

from missdiag_core.analysis.study import Study
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import REASONS


def feasibility(study: Study, severity: float) -> pd.DataFrame:
    return study.reader.frame(
        "SELECT operator, coalesce(reason, 'feasible') AS status, count(*) AS instances FROM conditions "
        "WHERE dataset = $1 AND severity = $2 AND operator <> 'complete' GROUP BY operator, reason "
        "ORDER BY list_position($3, operator), status",
        *(study.dataset, severity, study.operators),
    ).assign(why=lambda table: table["status"].map(REASONS).fillna(""))


def graph_sizes(study: Study) -> pd.DataFrame:
    columns = {"support_edges": "support edges", "context_edges": "context edges", "answer_count": "gold answers"}
    sizes = study.instances[list(columns)].rename(columns=columns).astype(float)
    return sizes.agg(["min", "median", "mean", "max"]).T.reset_index(names="per instance")


def work(study: Study) -> pd.DataFrame:
    """Calls and tokens count each distinct graph once, whether or not the cache held the reply."""
    cost = study.reader.frame(
        "SELECT system, sum(calls) AS calls, sum(parse_failures) AS unparsed, sum(prompt_tokens) AS prompt_tokens, "
        "sum(reply_tokens) AS reply_tokens FROM traces WHERE dataset = ? GROUP BY system",
        study.dataset,
    ).set_index("system")
    table = study.systems[["answered", "planned", "failed", "too_long", "seconds"]]
    return table.join(cost.reindex(table.index, fill_value=0).astype(int)).reset_index()


def troubles(study: Study) -> pd.DataFrame:
    return study.reader.frame(
        "SELECT system, status, error, count(*) AS conditions, min(instance_id) AS instance_id FROM answers "
        "WHERE dataset = ? AND status <> 'ok' GROUP BY ALL ORDER BY conditions DESC, system, error",
        study.dataset,
    )


def settings(study: Study, system: str) -> pd.DataFrame:
    row = study.systems.loc[system]
    values = row["settings"] | {f"{package} version": version for package, version in row["versions"].items()}
    return pd.DataFrame(
        [(key, str(value)) for key, value in values.items() if value is not None], columns=["setting", "value"]
    )


def status(study: Study, severity: float) -> list[str]:
    common = study.removals.feasible[study.severities.index(severity)].all(1).sum()
    said = [
        f"{common:,} of {count(len(study.instances), 'instance')} are feasible for every operator at α = {severity:g}."
    ]
    systems = study.systems
    for wording, names in {
        "Unfinished": systems.index[systems["answered"] + systems["failed"] < systems["planned"]],
        "With failed conditions, which the next run retries": systems.index[systems["failed"] > 0],
        "With instances too long for the model, which are left out whole": systems.index[systems["too_long"] > 0],
    }.items():
        said += [f"{wording}: {', '.join(names)}."] * bool(len(names))
    return (
        said
        if len(said) > 1
        else [*said, "Every system has finished, with no failed condition and no prompt too long."]
    )
