"""Critical facts as charts and tables, for the page and the report."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from missdiag_core.analysis import critical
from missdiag_core.analysis.explained import LOSS_KINDS
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.figures.critical import fragility_bars, loss_bars
from missdiag_core.narrative import critical as sentences
from missdiag_core.narrative.glossary import meanings, title_of
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.report.cells import Cell, interval_cell, table_part
from missdiag_core.report.chart import Chart, Options

_ROWS_IN_REPORT, _ROWS_FOR_EACH_OF_MANY = 10, 5


def single_edge_stamp(view: View, systems: Sequence[str]) -> Stamp:
    """For what rests on single edges, and so on no severity or cohort."""
    notes = tuple(sentences.gaps(view, critical.fragility(view)))
    return Stamp.of(view, systems=tuple(systems), severity="", cohort="", notes=notes)


def _fragility(view: View, _: Options) -> Chart:
    if (table := critical.fragility(view)).empty:
        raise MissDiagError(sentences.why_nothing(view))
    key = (sentences.FRAGILITY, "Whiskers are 95% intervals.")
    stamp = single_edge_stamp(view, table["system"].tolist())
    return Chart("How often one edge alone breaks an answer", "critical", partial(fragility_bars, table), stamp, key)


def _losses(view: View, _: Options) -> Chart:
    if not (systems := critical.explained_systems(view)):
        raise MissDiagError(sentences.why_nothing(view))
    if (kinds := critical.loss_kinds(view)).empty:
        raise MissDiagError("These systems have no loss in this cohort.")
    systems = [system for system in systems if system in set(kinds["system"])]
    drawn = {kind: meaning for kind, meaning in LOSS_KINDS.items() if kind in set(kinds["kind"])}
    key = [meanings(drawn), *(["Only the first draw is explained."] if view.most_draws > 1 else [])]
    draw, stamp = partial(loss_bars, kinds, systems, view.study.operators), Stamp.of(view, systems=tuple(systems))
    return Chart("What each loss comes down to", "critical", draw, stamp, (sentences.LOSSES, *key), len(systems))


CHARTS = {"fragility": _fragility, "losses": _losses}


def fragility_table(fragility: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "questions": "Explained", "right": "Partly or wholly right", "fragile": "Fragile"}
    names |= {"undecided": "Not fully tested", "fragility": "Fragility, %"}
    table = fragility[list(names)].rename(columns=names)
    return table.assign(**{"95% interval": [interval_cell(row) for row in fragility.itertuples()]})


def losses_table(kinds: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "kind": "Kind", "losses": "Losses", "one_edge": "To one edge"}
    return kinds.assign(kind=kinds["kind"].map(title_of)).rename(columns=names)


def costs_table(costs: pd.DataFrame, shared: bool) -> pd.DataFrame:
    """Of facts or of relations. Only one that is `shared` says how many systems each breaks."""
    names = {"head": "Head", "relation": "Relation", "tail": "Tail", "points": "Points"}
    names |= {"systems": "Systems broken"} if shared else {}
    names |= {"questions": "Questions broken", "evidence": "Of those, as evidence", "tested": "Tested in"}
    # One question of thousands is worth less than 0.1 points.
    exact = [Cell(f"{value:z.2f}".replace("-", "−"), {"": value}) for value in costs["points"]]
    table = costs.assign(points=pd.Series(exact, dtype=object))
    return table[[name for name in names if name in table]].rename(columns=names)


def report_tables(view: View) -> list[dict[str, Any]]:
    """The costliest facts and relations, each table with its `title`: those that are shared, and each system's own.

    Those of one system among several are `folded`.
    """
    compared, parts = critical.compared_systems(view), []
    lists = [(compared, _ROWS_IN_REPORT)]
    lists += [([system], _ROWS_FOR_EACH_OF_MANY) for system in compared] if len(compared) > 1 else []
    for systems, most in lists:
        whose = systems[0] if len(systems) == 1 else sentences.sharers(systems)
        for subject in (critical.FACT, critical.RELATION):
            if len(costs := critical.costs(view, subject, systems)):
                title = f"The costliest {subject}s for {whose}"
                title += f": the first {most} of {len(costs):,}" if len(costs) > most else ""
                table = table_part(costs_table(costs.head(most), len(systems) > 1))
                parts.append({"title": title, "table": table, "folded": systems != compared})
    return parts
