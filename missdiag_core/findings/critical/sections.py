"""Critical facts as charts, tables and sections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings import bars
from missdiag_core.findings.critical import numbers, words
from missdiag_core.findings.critical.fixes import FIX_LIST
from missdiag_core.findings.critical.numbers import ADDED, BRITTLE, CHANCE, EVIDENCE, LOSS_KINDS, UNALIGNED, UNSETTLED
from missdiag_core.sections import plots
from missdiag_core.sections.cells import Cell, interval_cell
from missdiag_core.sections.section import (
    Chart,
    Command,
    Controls,
    Finding,
    Folded,
    Options,
    Section,
    Table,
    by_row,
    detail,
)
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.wording import interval, label_of, meanings, points, title_of

_COLOURS = {
    EVIDENCE: "#882255",
    BRITTLE: "#DDCC77",
    UNALIGNED: "#88CCEE",
    UNSETTLED: "#AAAAAA",
    CHANCE: "#DDDDDD",
    ADDED: "#CC6677",
}
_ROWS_IN_VIEW, _ROWS_IN_PRINT, _AT_EACH_END = 8, 5, 3
_BY_EFFECT = {"show": "everything", "graph": "effects"}
_SHARED = ""


# Figures


def fragility_bars(fragility: pd.DataFrame) -> Figure:
    """One bar for each system, with its interval."""
    rows = fragility.assign(
        label=fragility["system"],
        detail=[f"{'≥ ' if row.undecided else ''}{row.fragile:,} of {row.right:,}" for row in fragility.itertuples()],
        delta=fragility["fragility"],
        colour=plots.faded("#6F5FC9", 0.7),
        hover=[_hover(row) for _, row in fragility.iterrows()],
    )
    return bars.interval_bars(rows, ["system"], "% broken by one edge", (0, 100))


def _hover(row: pd.Series) -> str:
    span = interval(row["ci_low"], row["ci_high"])
    lines = [plots.plain(row["system"]), f"{points(row['fragility'])}%"]
    lines.append(f"95% interval {span}" if span else f"no interval: {row['note']}")
    return "<br>".join(lines + ([f"{row['undecided']:,} more have untested edges"] if row["undecided"] else []))


def loss_bars(kinds: pd.DataFrame) -> Figure:
    """Each system's losses under each operator, stacked by kind."""
    hover = [f"{label_of(row.kind)}<br>{row.losses:,} lost, {row.one_edge:,} to one edge" for row in kinds.itertuples()]
    rows = kinds.assign(heading=kinds["system"], label=kinds["operator"].map(title_of), hover=hover)
    keys = ["system", "operator", "critical"]
    return bars.stacked_bars(rows.assign(critical=rows["kind"]), "kind", "losses", _COLOURS, keys, "Questions lost")


# Tables


def fragility_table(fragility: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "questions": "Explained", "right": "Partly or wholly right", "fragile": "Fragile"}
    names |= {"undecided": "Undecided", "fragility": "Fragility, %"}
    table = fragility[list(names)].rename(columns=names)
    return table.assign(**{"95% interval": [interval_cell(row) for row in fragility.itertuples()]})


def losses_table(kinds: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "kind": "Kind", "losses": "Losses", "one_edge": "To one edge"}
    return kinds.assign(kind=kinds["kind"].map(label_of)).rename(columns=names)


def costs_table(costs: pd.DataFrame, systems: Sequence[str]) -> pd.DataFrame:
    """Of facts or of relations. For several `systems`, it says which of them each breaks."""
    names = {"head": "Head", "relation": "Relation", "tail": "Tail", "points": "Points"}
    names |= {"questions": "Questions broken", "evidence": "Of those, as evidence", "tested": "Tested in"}
    names |= {"broken": "Systems broken"} if len(systems) > 1 else {}
    # One question of thousands is worth less than 0.1 points.
    exact = [Cell(f"{value:z.2f}".replace("-", "−"), {"": value}) for value in costs["points"]]
    broken = [
        Cell(words.whom_it_breaks(each, systems), {"": len(each), " by name": "; ".join(each)})
        for each in costs["broken"]
    ]
    table = costs.assign(points=pd.Series(exact, dtype=object), broken=pd.Series(broken, dtype=object))
    return table[[name for name in names if name in table]].rename(columns=names)


# Sections


def _stamp(view: View, systems: Sequence[str]) -> Stamp:
    """For what rests on single edges, and so on no severity or cohort."""
    notes = tuple(words.gaps(view, numbers.fragility(view), with_advice=False))
    return Stamp.of(view, systems=tuple(systems), severity="", cohort="", notes=notes)


def _fragility(view: View, options: Options) -> Iterator[Section]:
    heading = "Critical facts"
    if (table := numbers.fragility(view)).empty:
        about, command = "What each edge costs when it alone is removed.", Command(words.explain_command(view))
        yield Section(heading, about, finding=[words.why_nothing(view)], exhibits=[command], is_blank=True)
        return
    stamp = _stamp(view, table["system"].tolist()).saying(words.FRAGILITY)
    shown, ranked = options.shown(view, _AT_EACH_END * 2, stamp.systems), words.tested_rows(view, table)
    drawn, rule = shown.of(table).sort_values("fragility", ascending=False, kind="stable"), shown.key
    if rule and len(ranked) > len(shown.systems):
        # The finding names both ends, so these are the ones to draw.
        drawn = pd.concat([ranked[:_AT_EACH_END], ranked[-_AT_EACH_END:]])
        rule = (f"Drawn: the {_AT_EACH_END} most and least fragile of {len(ranked)} systems.",)
    to_fragile = _BY_EFFECT | {"critical": numbers.FRAGILE}
    chart = Chart(
        "How often one edge alone breaks an answer",
        partial(fragility_bars, drawn),
        replace(stamp, systems=tuple(drawn["system"])),
        [words.FRAGILITY_KEY, *bars.whiskers_key(drawn), *rule],
        leads_to=lambda point: point | to_fragile,
        options=shown.options,
    )
    leads_to = by_row(table.assign(**to_fragile), "system", *to_fragile, only=("System", "Fragile"))
    whole = Table("fragility", fragility_table(table), stamp, leads_to)
    yield Section(
        heading,
        words.FRAGILITY,
        "Click a bar for its questions.",
        words.on_fragility(view, table),
        words.gaps(view, table),
        [
            Controls([shown.choice]),
            chart,
            Folded("Every system's fragility", "table", lambda: [whole], in_print="closed"),
        ],
    )


def _costs(view: View, options: Options) -> Iterator[Section]:
    if not (explained := numbers.explained_systems(view)):
        return
    compared = numbers.compared_systems(view)
    shared = f"Shared by {words.sharers(compared)}"
    offered = [_SHARED, *explained] if len(compared) > 1 else explained
    choice = options.one(
        "system", "Whose", offered, compared[0] if len(compared) == 1 else _SHARED, title=lambda name: name or shared
    )
    systems = [choice.value] if choice.value else compared
    facts = _costliest(view, systems, numbers.FACT)
    relations = Folded(
        "The relations that cost most",
        "relations",
        lambda: [_costliest(view, systems, numbers.RELATION)],
        in_print="closed",
    )
    controls = [Controls([choice])] if len(offered) > 1 else []
    yield replace(facts, heading="The facts that cost most", exhibits=[*controls, *facts.exhibits, relations])


def _own_costs(view: View, _: Options) -> Iterator[Section]:
    if len(compared := numbers.compared_systems(view)) > 1:
        yield detail(
            "Each system's own costliest facts and relations",
            "own",
            lambda: (replace(_costliest(view, [name], each), notes=()) for name in compared for each in numbers.NAMES),
        )


def _costliest(view: View, systems: Sequence[str], subject: str) -> Section:
    if (costs := numbers.costs(view, subject, systems)).empty:
        return Section(finding=[words.nothing_costs(systems)], is_blank=True)
    # The list is of the systems that it breaks, and opens where it costs most.
    links = costs.assign(critical=costs["key"], instance=costs["instance_id"], trace=costs["system"], cut=costs["edge"])
    links = links.assign(system=costs["broken"], **_BY_EFFECT)
    leads_to = by_row(links, "critical", "instance", "trace", "cut", "system", *_BY_EFFECT)
    # What a relation's points are is said by way of a fact's.
    figures = " ".join(words.COSTS[each] for each in dict.fromkeys([numbers.FACT, subject]))
    figures += f" They are the mean of {len(systems)} systems, and each row breaks at least two." * (len(systems) > 1)
    stamp = _stamp(view, systems).saying(figures)
    return Section(
        hint="Click a row to see it break.",
        finding=[words.on_costs(costs, subject, systems)],
        exhibits=[Table(f"{subject}s", costs_table(costs, systems), stamp, leads_to, _ROWS_IN_VIEW, _ROWS_IN_PRINT)],
        notes=[figures, words.RANKING_CAVEAT, *words.untested(view, systems)],
    )


def _losses(view: View, options: Options) -> Iterator[Section]:
    if numbers.explained_systems(view):
        yield detail("What the losses come down to", "losses", lambda: [_kinds_of_loss(view, options)])


def _kinds_of_loss(view: View, options: Options) -> Section:
    if (kinds := numbers.loss_kinds(view)).empty:
        return Section(finding=["These systems have no loss in this cohort."])
    drawn = {kind: meaning for kind, meaning in LOSS_KINDS.items() if kind in set(kinds["kind"])}
    key = [words.LOSSES, meanings(drawn), *(["Only the first draw is explained."] if view.most_draws > 1 else [])]
    stamp = Stamp.of(view, systems=tuple(kinds["system"].unique()))
    leads_to = by_row(
        kinds.rename(columns={"kind": "critical"}), "system", "operator", "critical", only=("Kind", "Losses")
    )
    counted = stamp.saying(f"The figures count the questions with a loss, in the first draw. {words.LOSSES}")
    # The page has one control for this, above its first chart.
    shown = options.shown(view, among=stamp.systems)
    draw, of_chart = partial(loss_bars, shown.of(kinds)), replace(stamp, systems=shown.systems)
    chart = Chart("What each loss comes down to", draw, of_chart, [*key, *shown.key], options=shown.options)
    return Section(
        finding=words.on_losses(view, kinds), exhibits=[chart, Table("losses", losses_table(kinds), counted, leads_to)]
    )


FINDINGS = (
    Finding("fragility", "critical", _fragility, needs_cohort=False),
    FIX_LIST,
    Finding("costs", "critical", _costs, needs_cohort=False),
    Finding("own_costs", None, _own_costs),
    Finding(
        "losses",
        "critical",
        _losses,
        needs_cohort=False,
        why_nothing="None of these systems has been explained under this metric.",
    ),
)
