"""What was run, what is missing from it, and what did it cost?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.provenance import decoding, protocol_paragraph
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators import PLACEBO
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.sections import plots
from missdiag_core.sections.cells import Cell, headed
from missdiag_core.sections.section import Chart, Controls, Finding, Folded, Options, Section, Table, by_row, nowhere
from missdiag_core.sections.stamp import Stamp, omissions
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.wording import label_of, listed, title_of

_EXAMPLE = ("System", "Status", "Error", "For example")
_UNKNOWN = "unknown"
_PER_ANSWER = "What one answer costs. A call counts at what it first took, also where the cache held its reply."
_SPENT = "What each run really spent, with explaining and asking again. Times are UTC."


# Numbers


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


def settings(study: Study, system: str) -> pd.DataFrame:
    """A system's stored settings, and the versions of the software that ran it."""
    row = study.systems.loc[system]
    values = row["settings"] | {"decoding": decoding(study, system)}
    rules = (rule for learned in values.pop("learned", ()) for rule in learned)
    for number, rule in enumerate(rules, start=1):
        values[f"rule {number}"] = f"{rule['text']} ({rule['confidence']:.0%}, support {rule['support']:,})"
    values |= {f"{package} version": version for package, version in row["versions"].items()}
    return pd.DataFrame(
        [(key, str(value)) for key, value in values.items() if value is not None], columns=["setting", "value"]
    )


# Words


def run_status(view: View) -> list[str]:
    """How many instances are feasible at the view's severity, and whether any system's work is missing."""
    study = view.study
    at = study.severities.index(view.severity)
    common, planned = (
        (study.common[at] & study.removals.feasible[at].any(1)).sum(),
        study.removals.planned[at].any(1).sum(),
    )
    feasible = f"Feasible for every operator{view.at_severity}: {common:,} of {count(planned, 'instance')}."
    missing = omissions(replace(view, chosen=()))
    return [feasible, *(missing or ["Every system has finished, with no failed condition and no prompt too long."])]


# Figure


def feasibility_bars(feasibility: pd.DataFrame) -> Figure:
    operators, traces = feasibility["operator"].unique().tolist(), []
    for order, status, rows in plots.in_order(feasibility, "status", {"feasible": ""} | REASONS):
        texts = [
            f"{title_of(row.operator)}: {row.instances:,} instances<br>{row.why or status}" for row in rows.itertuples()
        ]
        bars = plots.stack(rows, operators, "instances", order + 3, texts, "operator", "status")
        traces.append(
            bars
            | {
                "name": label_of(status),
                "legendrank": order,
                "text": rows["instances"].tolist(),
                "textposition": "inside",
            }
        )
    x_axis = plots.labelled_axis(list(range(len(operators))), list(map(title_of, operators)))
    return plots.figure(traces, 300, xaxis=x_axis, yaxis=plots.axis("instances"), barmode="relative", showlegend=True)


# Sections


def _to_instances(point: dict[str, Any]) -> dict[str, Any]:
    which = {"show": "feasible"} if point["status"] == "feasible" else {"show": "infeasible", "reason": point["status"]}
    return {"operator": point["operator"]} | which


def cost_table(costs: pd.DataFrame, per: str) -> pd.DataFrame:
    def cell(value: float) -> Cell:
        if pd.isna(value):
            return Cell(_UNKNOWN, {"": value})
        digits = 0 if value >= 100 or value.is_integer() else 1 if value >= 1 else 3
        return Cell(f"{value:,.{digits}f}" if value >= 0.001 or not value else "<0.001", {"": value})

    numbers = costs.select_dtypes("number")
    cells = numbers.map(cell).add_suffix(per)
    return headed(costs.drop(columns=numbers.columns).join(cells))


def _runs(view: View, options: Options) -> Iterator[Section]:
    study, table = view.study, feasibility(view.study, view.severity)
    of_all, of_view = Stamp.of_all_severities(view, systems=tuple(study.systems.index)), Stamp.of(view)
    replies = (
        "Replies count each distinct graph once. “Asked again” is what a function, a service or a served model did "
        "when a run last gave it some of its stored graphs."
    )

    def sizes() -> Iterator[Table]:
        yield Table("feasibility", headed(table), of_view, lambda row, _: _to_instances(table.iloc[row].to_dict()))
        yield Table("sizes", headed(graph_sizes(study)), of_view)

    yield Section(
        "Data and runs",
        "What was run, and what is missing from it. An operator is infeasible for an instance that lacks what it "
        "needs, and such an instance counts in none of that operator's figures.",
        finding=run_status(view),
        exhibits=[
            Chart(
                "The instances that each operator is feasible for",
                partial(feasibility_bars, table),
                of_view,
                leads_to=_to_instances,
            ),
            Folded(
                "Progress and replies",
                "work",
                lambda: [Section(exhibits=[Table("work", headed(work(study)), of_all)], notes=[replies])],
                is_open=True,
            ),
            Folded("Cost", "cost", partial(_cost, study, of_all), is_open=True),
            Folded("Failed and too long", "troubles", lambda: [_troubles(view, of_all)]),
            Folded("Feasibility by reason, and graph sizes", "sizes", sizes),
            Folded("Protocol, settings and versions", "settings", partial(_settings, view, options, of_all)),
        ],
    )


def _cost(study: Study, stamp: Stamp) -> Iterator[Section]:
    per_answer = cost_table(cost_per_answer(study), " per answer")
    yield Section(about=_PER_ANSWER, exhibits=[Table("cost", per_answer, stamp.saying(_PER_ANSWER))])
    if len(spent := spending(study)):
        yield Section(about=_SPENT, exhibits=[Table("spent", cost_table(spent, ""), stamp.saying(_SPENT))])
    if unknown := unknown_spending(study):
        yield Section(notes=[f"What an earlier release spent on {listed(unknown)} is unknown."])


def _troubles(view: View, stamp: Stamp) -> Table:
    troubles = view.study.queries.troubles().rename(columns={"instance_id": "instance"})
    # The complete graph is shown beside any operator's, at any severity. The placebo has its edges.
    troubles.loc[troubles["operator"].isin([COMPLETE, PLACEBO]), "operator"] = ""
    troubles.loc[~troubles["severity"].isin(view.study.severities), "severity"] = view.severity
    leads_to = by_row(troubles, "system", "instance", "operator", "severity", only=_EXAMPLE, show="everything")
    shown = troubles.drop(columns=["operator", "severity"]).rename(columns={"instance": "for example"})
    return Table("troubles", headed(shown), stamp, leads_to)


def _settings(view: View, options: Options, stamp: Stamp) -> Iterator[Section]:
    choice = options.one("system", "System", view.study.systems.index)
    table = Table("settings", headed(settings(view.study, choice.value)), replace(stamp, systems=(choice.value,)))
    yield Section(about=protocol_paragraph(view), exhibits=[Controls([choice]), table])


FINDINGS = (Finding("feasibility", "runs", _runs, nowhere, needs_cohort=False),)
