"""Which facts of a snapshot to add or delete first, and what that brings back."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.scoring.metrics import metric_named
from missdiag_core.sections.section import Controls, Finding, Options, Parameters, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.fix_list import MEASURED_ROWS, FixList
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.statistics import ROUNDING
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.store import probes
from missdiag_core.wording import isolated, points, title_of

PUBLIC_COLUMNS = ["rank", "action", "head", "relation", "tail", "questions", "points", "total"]
_FIRST, _ROWS_IN_PRINT = 5, 10
_KEY = (
    "Add is a fact of today's that the snapshot lacks, and delete one that only the snapshot has. Questions are those "
    "whose repair needs it, and Points those of the repairs that it completes. Total is measured, by asking the system "
    "with the fixes down to that row made, so it also counts answers that they break."
)


class Fixes(NamedTuple):
    table: pd.DataFrame
    """`PUBLIC_COLUMNS`, each row's `key`, and its `instances`. `total` is missing where it was not measured."""
    metric: str
    n: int
    lost: float
    unrepaired: int
    unverified: int


@remembered
def repaired(study: Study) -> dict[tuple[str, str], str]:
    """For each system and snapshot that has any repair: the metric under which those were found."""
    found = probes.repaired(study.reader, study.dataset)
    return {
        key: found[key]
        for system in study.systems.index
        for name in study.snapshots
        if (key := (system, name)) in found
    }


def listed_for(view: View) -> list[tuple[str, str]]:
    """The view's systems that have a fix list, each with its snapshot, the controls last."""
    pairs = [pair for pair in repaired(view.study) if pair[0] in view.asked]
    return sorted(pairs, key=lambda pair: view.family(pair[0]) == "control")


@remembered
def fixes(study: Study, system: str, operator: str) -> Fixes:
    metric = repaired(study)[system, operator]
    with study.reader.together():
        found = FixList(study.reader, study.dataset, system, operator, metric)
        scores, now = probes.graph_scores(study.reader, study.dataset, system, metric), dict(found.scores)
        gains = np.where(np.arange(len(found.steps)) < found.measured_rows, 0.0, np.nan)
        for row, version in found.fixed_versions():
            before, now[version.instance.id] = (
                now[version.instance.id],
                scores.get((version.instance.id, version.key), np.nan),
            )
            gains[row] += now[version.instance.id] - before
    table = pd.DataFrame([step.fix for step in found.steps], columns=PUBLIC_COLUMNS[1:5]).assign(
        rank=range(1, len(found.steps) + 1),
        questions=[len(step.questions) for step in found.steps],
        points=[100 * step.recovered / found.n for step in found.steps],
        total=100 * gains.cumsum() / found.n,
        key=[digest(*step.fix)[:12] for step in found.steps],
        instances=[step.questions for step in found.steps],
    )
    return Fixes(table, metric, found.n, 100 * found.lost / max(1, found.n), found.unrepaired, found.unverified)


def chosen_list(view: View, system: str | None, operator: str | None) -> pd.DataFrame:
    """The public columns of the one list that is meant. It is empty for an explained system that loses nothing."""
    study = view.study
    if not study.snapshots:
        raise MissDiagError(f"{study.dataset!r} has no snapshot to fix. Run with --operator snapshot:FILE --explain.")
    explained = [
        name for name in probes.explained(study.reader, study.dataset)["system"].unique() if name in view.asked
    ]
    systems = view.without_controls(explained)
    if not explained:
        raise MissDiagError(f"No system of {study.dataset!r} has been explained. Run again with --explain.")
    chosen = _one("explained system", system, explained, systems), _one("snapshot", operator, study.snapshots)
    if chosen in repaired(study):
        for sentence in _gaps(found := fixes(study, *chosen)):
            notify(sentence)
        return found.table[PUBLIC_COLUMNS]
    if any(
        row.score < row.complete for row in probes.snapshot_scores(study.reader, study.dataset, *chosen, view.metric)
    ):
        raise MissDiagError(f"The losses of {chosen[0]} to {chosen[1]} have no repair. Run again with --explain.")
    return pd.DataFrame(columns=PUBLIC_COLUMNS)


def _one(noun: str, name: str | None, known: Sequence[str], usual: Sequence[str] = ()) -> str:
    if name is None and len(usual := usual or known) > 1:
        raise MissDiagError(f"Name one {noun}: {', '.join(sorted(usual))}.")
    if name is not None and name not in known:
        raise unknown_name(noun, name, known)
    return name or usual[0]


def needing(study: Study, system: str, operator: str, key: str) -> list[str]:
    """The ids of the questions whose repair holds the fix with this key."""
    if (system, operator) not in repaired(study):
        return []
    table = fixes(study, system, operator).table
    return [name for names in table.loc[table["key"] == key, "instances"] for name in names]


def on_fixes(found: Fixes, system: str, operator: str) -> list[str]:
    table, measured = found.table, found.table["total"].count()
    loss = (
        f"the {points(found.lost)} points of {metric_named(found.metric).title} that {isolated(system)} "
        f"loses to {title_of(operator)}, over {count(found.n, 'question')}"
    )
    if not measured:
        return [f"What the fixes bring back of {loss}, is not measured. Run again with --explain."]
    first = min(measured, _FIRST)
    these = "The first fix brings" if first == 1 else f"The first {first} fixes bring"
    said = f"{these} back {points(table['total'][first - 1])} of {loss}."
    if measured > first:
        said += f" The first {measured} bring back {points(table['total'][measured - 1])}."
    if table["total"][[first - 1, measured - 1]].max() > found.lost + ROUNDING:
        said += " That can exceed the loss, since the snapshot also happens to help some answers."
    return [said]


def _gaps(found: Fixes, with_advice: bool = True) -> list[str]:
    said = []
    if found.unrepaired:
        said.append(
            f"The list leaves out {count(found.unrepaired, 'question')} whose loss has no repair: it was not "
            "explained, or did not come again."
        )
    if found.table["total"].head(MEASURED_ROWS).isna().any():
        said.append(
            "Some totals are not measured, since the list has changed." + " Run again with --explain." * with_advice
        )
    if found.unverified:
        advice = " Raise --explain-budget." * with_advice
        said.append(f"{count(found.unverified, 'repair')} may hold a fix that can be spared.{advice}")
    return said


def _fixes(view: View, options: Options) -> Iterator[Section]:
    if not (pairs := listed_for(view)):
        if view.study.snapshots:
            said = "There is no fix list: run a snapshot with --explain, for a system that loses to it."
            yield Section("What to fix first", finding=[said], is_blank=True)
        return
    whose = options.one("fixes_for", "Whose", dict.fromkeys(system for system, _ in pairs))
    own = [operator for system, operator in pairs if system == whose.value]
    which = options.one("snapshot", "Snapshot", own, title=title_of)
    system, operator = whose.value, which.value
    found = fixes(view.study, system, operator)
    table = found.table
    stamp = Stamp(view.study.dataset, metric_named(found.metric).title, "", "", (system,), tuple(_gaps(found, False)))
    place = {"system": system, "systems": [system], "operator": operator, "metric": found.metric, "show": "everything"}
    shown = Table(
        "fixes",
        table[PUBLIC_COLUMNS].rename(columns=str.capitalize),
        stamp.saying(f"The fixes of {title_of(operator)}. {_KEY}"),
        by_row(table.assign(fix=table["key"]), "fix", **place),
        8,
        _ROWS_IN_PRINT,
    )
    choices = [choice for choice in (whose, which) if len(choice.values) > 1]
    yield Section(
        "What to fix first" + (f" for {isolated(system)}" if len(whose.values) > 1 else ""),
        hint="Click a row for its questions.",
        finding=on_fixes(found, system, operator),
        warnings=_gaps(found),
        exhibits=[*([Controls(choices)] if choices else []), shown],
        notes=[_KEY],
    )


def _every_list(view: View) -> list[Parameters]:
    pairs = listed_for(view)
    wanted = [pair for pair in pairs if view.family(pair[0]) != "control"] or pairs
    return [{"fixes_for": system, "snapshot": operator} for system, operator in wanted]


FIX_LIST = Finding("fixes", "critical", _fixes, _every_list, in_terminal=True, needs_cohort=False)
