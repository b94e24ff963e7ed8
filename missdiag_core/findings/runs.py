"""What was run, what is missing from it, and what did it cost?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings import bars
from missdiag_core.findings.provenance import decoding, protocol_paragraph
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators import PLACEBO
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.sections.cells import Cell, headed
from missdiag_core.sections.plots import PART_COLOURS
from missdiag_core.sections.section import (
    Chart,
    Controls,
    Finding,
    Folded,
    Options,
    Parameters,
    Section,
    Table,
    nowhere,
)
from missdiag_core.sections.stamp import Stamp, omissions
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.wording import isolated, listed, title_of

_EXAMPLE = ("System", "Status", "Error", "For example")
_UNKNOWN = "unknown"
_COLOURS = {status: PART_COLOURS[(at + 3) % len(PART_COLOURS)] for at, status in enumerate(["feasible", *REASONS])}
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
    return sizes.agg(["min", "median", "mean", "max"]).T.reset_index(names="per question")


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
    """First how many systems are done and how many questions are feasible; then what is missing, and what to do."""
    study, systems = view.study, view.study.systems
    at = study.severities.index(view.severity)
    common = (study.common[at] & study.removals.feasible[at].any(1)).sum()
    planned = study.removals.planned[at].any(1).sum()
    # Of every set of operators, where `omissions` knows only the view's.
    done = (~systems[["running", "failed", "too_long"]].any(axis=1)).sum()
    shown = " shown" * (len(study.operator_sets) > 1)
    some = f"{done} of {count(len(systems), 'system')} {'has' if done == 1 else 'have'}"
    who = "Every system has" if done == len(systems) else some
    which = f"{common:,} of {count(planned, 'question')}"
    said = [f"{who} answered all that was asked. Every operator{shown} can be applied to {which}."]
    stopped = {each.system: each for each in study.reader.stopped(study.dataset)}
    if stopped:
        parts = [f"{isolated(name)} (at {each.done:,} of {each.planned:,})" for name, each in stopped.items()]
        said.append(
            f"Stopped: {listed(parts, len(parts))}. To resume, run the same `missdiag run` command again: it keeps "
            "what is stored."
        )
    if running := [name for name in systems.index[systems["running"]] if name not in stopped]:
        said.append(f"Running: {listed(running, len(running))}.")
    if failed := systems.index[systems["failed"] > 0].tolist():
        said.append(f"Some answers of {listed(failed)} failed. The same command asks for them again.")
    return [*said, *omissions(replace(view, chosen=()))]


# Figure


def feasibility_bars(feasibility: pd.DataFrame) -> Figure:
    hover = [f"{count(row.instances, 'question')}<br>{row.why or row.status}" for row in feasibility.itertuples()]
    rows = feasibility.assign(label=feasibility["operator"].map(title_of), hover=hover)
    return bars.stacked_bars(rows, "status", "instances", _COLOURS, ["operator", "status"], "Questions")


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
        shown = headed(table.rename(columns={"instances": "questions"}))
        yield Table("feasibility", shown, of_view, lambda row, _: _to_instances(table.iloc[row].to_dict()))
        yield Table("sizes", headed(graph_sizes(study)), of_view)

    def progress() -> Iterator[Section]:
        yield Section(exhibits=[Table("work", headed(work(study)), of_all)], notes=[replies])

    key = "An operator is feasible for a question that has what it needs. Other questions count in none of its figures."
    title, draw = "The questions that each operator is feasible for", partial(feasibility_bars, table)
    status, *missing = run_status(view)
    yield Section(
        "Data and runs",
        hint="Click a bar for its questions.",
        finding=[status],
        warnings=missing,
        exhibits=[
            Chart(title, draw, of_view, [key], leads_to=_to_instances),
            Folded("Progress and replies", "work", progress),
            Folded("Cost", "cost", partial(_cost, study, of_all)),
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
    study, troubles = view.study, view.study.queries.troubles()

    def leads_to(number: int, column: str) -> Parameters | None:
        if column not in _EXAMPLE:
            return None
        row = troubles.iloc[number]
        place = {"system": row["system"], "instance": row["instance_id"], "show": "everything"}
        sets = [each for each in study.sets_of(row["system"]) if row["operator"] in each]
        if row["operator"] in (COMPLETE, PLACEBO) or not sets:
            # The complete graph is shown beside any operator's, at any severity. The placebo has its edges.
            return place
        place |= {"operator": row["operator"], "draw": int(row["draw"])}
        if sets[0] != tuple(study.operators):
            place["operators"] = "+".join(sets[0])
        return place | ({"severity": float(row["severity"])} if study.under(sets[0]).has_severity else {})

    shown = troubles.drop(columns=["operator", "severity", "draw"]).rename(columns={"instance_id": "for example"})
    return Table("troubles", headed(shown), stamp, leads_to)


def _settings(view: View, options: Options, stamp: Stamp) -> Iterator[Section]:
    choice = options.one("system", "System", view.study.systems.index)
    table = Table("settings", headed(settings(view.study, choice.value)), replace(stamp, systems=(choice.value,)))
    yield Section(about=protocol_paragraph(view), exhibits=[Controls([choice]), table])


FINDINGS = (Finding("feasibility", "runs", _runs, nowhere, needs_cohort=False),)
