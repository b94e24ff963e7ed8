"""Critical facts as charts, tables and sections."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.critical import numbers, words
from missdiag_core.findings.critical.fixes import FIX_LIST
from missdiag_core.findings.critical.numbers import ADDED, BRITTLE, CHANCE, EVIDENCE, LOSS_KINDS, UNALIGNED, UNSETTLED
from missdiag_core.sections import plots
from missdiag_core.sections.cells import Cell, interval_cell
from missdiag_core.sections.plots import Panels, Spec, padded_range
from missdiag_core.sections.section import Chart, Command, Controls, Finding, Folded, Options, Section, Table, by_row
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
_ROW_PIXELS = 30
_ROWS_IN_REPORT, _ROWS_FOR_EACH_OF_MANY = 10, 5
_BY_EFFECT = {"show": "everything", "graph": "effects"}
_SHARED = ""


# Figures


def fragility_bars(fragility: pd.DataFrame) -> Figure:
    """One bar for each system, with its interval."""
    rows = fragility.assign(y=range(len(fragility)))
    traces: list[Spec] = []
    # Those with no interval are a trace of their own, since plotly would draw them one of zero width.
    for bounded, part in rows.dropna(subset="fragility").groupby(rows["ci_low"].notna()):
        trace: Spec = {"type": "bar", "orientation": "h", "x": part["fragility"].tolist(), "y": part["y"].tolist()}
        trace |= {
            "width": 0.6,
            "marker": {"color": plots.faded("#6F5FC9", 0.5)},
            "customdata": plots.keys(part, "system"),
        }
        trace |= {"hovertext": [_hover(row) for _, row in part.iterrows()], "hoverinfo": "text"}
        if bounded:
            above, below = part["ci_high"] - part["fragility"], part["fragility"] - part["ci_low"]
            trace["error_x"] = plots.ERROR_BAR | {"array": above.tolist(), "arrayminus": below.tolist()}
        traces.append(trace)
    labels = [
        f"{plots.plain(row.system, 40)}  ({'≥ ' if row.undecided else ''}{row.fragile:,} of {row.right:,}) "
        for row in rows.itertuples()
    ]
    return plots.figure(
        traces,
        70 + _ROW_PIXELS * len(rows),
        xaxis=plots.axis("% of the right answers that one edge alone breaks", range=[0, 100]),
        yaxis=plots.labelled_axis(rows["y"].tolist(), labels, range=[len(rows) - 0.5, -0.5]),
        margin={"l": 8, "r": 16, "t": 8, "b": 8},
        barmode="overlay",
        showlegend=False,
    )


def _hover(row: pd.Series) -> str:
    span = interval(row["ci_low"], row["ci_high"])
    lines = [plots.plain(row["system"]), f"{points(row['fragility'])}%"]
    lines.append(f"95% interval {span}" if span else f"no interval: {row['note']}")
    return "<br>".join(lines + ([f"{row['undecided']:,} more have untested edges"] if row["undecided"] else []))


def loss_bars(
    kinds: pd.DataFrame, systems: Sequence[str], operators: Sequence[str], sheet: int | None = None
) -> Figure:
    """Each system's losses under each operator, stacked by kind."""
    panels = Panels([plots.plain(system, 34) for system in systems], 130, sheet)
    for (system, kind), rows in kinds.groupby(["system", "kind"], sort=False):
        texts = [
            f"{title_of(row.operator)} · {label_of(kind)}<br>{row.losses:,} lost, {row.one_edge:,} to one edge"
            for row in rows.itertuples()
        ]
        trace: Spec = {"type": "bar", "x": [operators.index(name) for name in rows["operator"]], "width": 0.62}
        trace |= {"y": rows["losses"].tolist(), "marker": {"color": _COLOURS[kind]}, "hoverinfo": "text"}
        trace |= {"hovertext": texts, "customdata": plots.keys(rows, "system", "operator", "kind")}
        panels.add(systems.index(system), trace | {"legendrank": list(LOSS_KINDS).index(kind)}, label_of(kind))
    heights = padded_range(kinds.groupby(["system", "operator"])["losses"].sum().tolist())
    return panels.figure(plots.operator_axis(operators), plots.axis("losses", range=heights), barmode="relative")


# Tables


def fragility_table(fragility: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "questions": "Explained", "right": "Partly or wholly right", "fragile": "Fragile"}
    names |= {"undecided": "Not fully tested", "fragility": "Fragility, %"}
    table = fragility[list(names)].rename(columns=names)
    return table.assign(**{"95% interval": [interval_cell(row) for row in fragility.itertuples()]})


def losses_table(kinds: pd.DataFrame) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "kind": "Kind", "losses": "Losses", "one_edge": "To one edge"}
    return kinds.assign(kind=kinds["kind"].map(label_of)).rename(columns=names)


def costs_table(costs: pd.DataFrame, shared: bool) -> pd.DataFrame:
    """Of facts or of relations. Only one that is `shared` says how many systems each breaks."""
    names = {"head": "Head", "relation": "Relation", "tail": "Tail", "points": "Points"}
    names |= {"systems": "Systems broken"} if shared else {}
    names |= {"questions": "Questions broken", "evidence": "Of those, as evidence", "tested": "Tested in"}
    # One question of thousands is worth less than 0.1 points.
    exact = [Cell(f"{value:z.2f}".replace("-", "−"), {"": value}) for value in costs["points"]]
    table = costs.assign(points=pd.Series(exact, dtype=object))
    return table[[name for name in names if name in table]].rename(columns=names)


# Sections


def _stamp(view: View, systems: Sequence[str]) -> Stamp:
    """For what rests on single edges, and so on no severity or cohort."""
    notes = tuple(words.gaps(view, numbers.fragility(view)))
    return Stamp.of(view, systems=tuple(systems), severity="", cohort="", notes=notes)


def _fragility(view: View, _: Options) -> Iterator[Section]:
    heading, about = (
        "Critical facts",
        "What each edge costs when it alone is removed, and which edges the losses come down to.",
    )
    if (table := numbers.fragility(view)).empty:
        command = Command(words.explain_command(view))
        yield Section(heading, about, finding=[words.why_nothing(view)], exhibits=[command], is_blank=True)
        return
    stamp, to_fragile = _stamp(view, table["system"].tolist()), _BY_EFFECT | {"critical": numbers.FRAGILE}
    key, draw = [words.FRAGILITY, "Whiskers are 95% intervals."], partial(fragility_bars, table)
    leads_to = by_row(table.assign(**to_fragile), "system", *to_fragile, only=("System", "Fragile"))
    yield Section(
        heading,
        about,
        "Click a bar or a row for its questions.",
        words.on_fragility(view, table),
        words.gaps(view, table),
        [
            Chart(
                "How often one edge alone breaks an answer", draw, stamp, key, leads_to=lambda point: point | to_fragile
            ),
            Folded(
                "Fragility as a table",
                "table",
                lambda: [Table("fragility", fragility_table(table), stamp.saying(words.FRAGILITY), leads_to)],
            ),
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
    yield Section("The facts and relations that cost most", exhibits=[Controls([choice])])
    yield from _costliest(view, [choice.value] if choice.value else compared, _ROWS_IN_REPORT, explain=True)
    yield Section(notes=[words.RANKING_CAVEAT])


def _own_costs(view: View, _: Options) -> Iterator[Section]:
    def content() -> Iterator[Section]:
        for system in compared:
            yield from _costliest(view, [system], _ROWS_FOR_EACH_OF_MANY, explain=False)

    if len(compared := numbers.compared_systems(view)) > 1:
        yield Section(
            exhibits=[Folded("Each system's own costliest facts and relations", "own", content, in_print="closed")]
        )


def _costliest(view: View, systems: Sequence[str], rows_in_print: int, explain: bool) -> Iterator[Section]:
    whose = systems[0] if len(systems) == 1 else words.sharers(systems)
    for subject in (numbers.FACT, numbers.RELATION):
        if (costs := numbers.costs(view, subject, systems)).empty:
            yield Section(notes=[words.nothing_costs(systems)], is_blank=True)
            continue
        links = costs.assign(
            critical=costs["key"], instance=costs["instance_id"], trace=costs["system"], cut=costs["edge"]
        )
        leads_to = by_row(
            links.assign(**_BY_EFFECT), "critical", "instance", "trace", "cut", *_BY_EFFECT, system=list(systems)
        )
        # What a relation's points are is said by way of a fact's.
        figures = " ".join(words.COSTS[each] for each in dict.fromkeys([numbers.FACT, subject]))
        table = Table(
            f"{subject}s",
            costs_table(costs, len(systems) > 1),
            _stamp(view, systems).saying(figures),
            leads_to,
            8,
            rows_in_print,
        )
        yield Section(
            about=f"The costliest {subject}s for {whose}. {words.COSTS[subject] * explain}".strip(), exhibits=[table]
        )


def _losses(view: View, _: Options) -> Iterator[Section]:
    if not (explained := numbers.explained_systems(view)):
        return
    heading = "What the losses come down to"
    if (kinds := numbers.loss_kinds(view)).empty:
        yield Section(heading, finding=["These systems have no loss in this cohort."], is_blank=True)
        return
    systems = [system for system in explained if system in set(kinds["system"])]
    drawn = {kind: meaning for kind, meaning in LOSS_KINDS.items() if kind in set(kinds["kind"])}
    key = [words.LOSSES, meanings(drawn), *(["Only the first draw is explained."] if view.most_draws > 1 else [])]
    draw, stamp = partial(loss_bars, kinds, systems, view.study.operators), Stamp.of(view, systems=tuple(systems))
    leads_to = by_row(
        kinds.rename(columns={"kind": "critical"}), "system", "operator", "critical", only=("Kind", "Losses")
    )
    counted = stamp.saying(f"The figures count the instances with a loss, in the first draw. {words.LOSSES}")
    yield Section(
        heading,
        finding=words.on_losses(view, kinds),
        exhibits=[
            Chart(
                "What each loss comes down to",
                draw,
                stamp,
                key,
                len(systems),
                lambda point: {"critical": point.pop("kind")} | point,
            ),
            Folded(
                "The losses as a table", "losses", lambda: [Table("losses", losses_table(kinds), counted, leads_to)]
            ),
        ],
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
