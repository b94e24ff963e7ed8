"""The three shares once every gold answer has left the graph, with the wrong one in its kinds."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.errors import unknown_name
from missdiag_core.findings import shares
from missdiag_core.findings.causes import to_condition
from missdiag_core.findings.outcomes.sections import COLOURS
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.name_hashes import NameHashes
from missdiag_core.sections import plots
from missdiag_core.sections.cells import cells_of, estimate_cell
from missdiag_core.sections.plots import Spec, orphans_key
from missdiag_core.sections.section import Chart, Controls, Exhibit, Finding, Folded, Options, Section, Table, detail
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.statistics import Array, estimate_change, with_holm
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.store import behaviour
from missdiag_core.wording import DECLINED, RIGHT, SHARES, UNSUPPORTED, WRONG, listed, points, span, title_of

ABSTAINS, STILL_RIGHT, WRONG_NODE, UNKNOWN_NAME = "abstains", "still_right", "names_a_wrong_node", "invents_a_name"
UNREADABLE = "unreadable"
REACTIONS = {
    ABSTAINS: "it says that it cannot tell, or gives no answer",
    STILL_RIGHT: "from memory, or from orphaned nodes",
    WRONG_NODE: "its first wrong name is a node of the data set's graphs, or of the graph that they come from",
    UNKNOWN_NAME: "its first wrong name is no node that MissDiag has seen: made up, recalled, or of another graph",
    UNREADABLE: "its reply could not be read",
}
_COLOURS = dict(zip(REACTIONS, (COLOURS[DECLINED], COLOURS[UNSUPPORTED], "#882255", "#CC6677", "#DDCC77"), strict=True))
_SPELLED_OUT, _ROW_PIXELS = 3, 30
_DIAMOND: Spec = {"symbol": "diamond", "size": 10, "color": "#ffffff", "line": {"width": 1.5, "color": "#262730"}}


# Numbers


@remembered
def reactions(view: View, operator: str) -> pd.DataFrame:
    """The `shares.summarised` of `REACTIONS`, over the instances from which `operator` removed every gold answer."""
    if operator not in view.study.operators:
        raise unknown_name("operator", operator, view.study.operators)
    return shares.summarised(view, shares.by_instance(view, verdicts), [operator])


@remembered
def abstention(view: View, operator: str) -> pd.DataFrame:
    """By system, in percent: how often it abstains on those instances, `after` the removal and when `complete`.

    `delta` is the rise, with its paired interval and test. The table is empty if `operator` removed no answer.
    """
    abstains = shares.by_instance(view, verdicts)[ABSTAINS]
    if operator not in abstains.index.unique("operator"):
        return pd.DataFrame(columns=["system", "complete", "after", "n", "delta", "ci_low", "ci_high", "p_holm"])
    after, complete = (abstains.xs(name, level="operator") for name in (operator, COMPLETE))
    rows = []
    # The answer goes from more instances for a system with more draws.
    for system in (name for name in view.systems if name in after.index.unique("system")):
        own = after.loc[system]
        before = complete.loc[system].loc[own.index]
        rise = estimate_change((own - before).to_numpy()[None], shares.groups_of(view, own.index))
        rows.append(rise.assign(system=system, complete=before.mean(), after=own.mean()))
    return with_holm(pd.concat(rows, ignore_index=True))


def verdicts(view: View, selection: behaviour.Selection) -> pd.DataFrame:
    """For `shares.by_instance`: the three shares, with the wrong one told apart by its first wrong name.

    They are of the removals that left no gold answer, and of the same instances' complete graphs.
    """
    reader = view.study.reader
    rows = behaviour.answers_without_gold(reader, selection)
    gone = rows.loc[rows["operator"] != COMPLETE, "instance_id"].unique()
    rows = rows[rows["instance_id"].isin(gone)].sort_values("instance_id")
    rows = rows.assign(**{part: _share_of(view, part, rows) for part in SHARES})
    instance = lru_cache(maxsize=1)(reader.instances(selection.dataset, list(gone)))

    def kind_of_wrong(row: Any) -> str:
        names = [name for name in row.answers if name.strip()]
        if row.right and row.wrong:
            names = [name for name in names if not instance(row.instance_id).gold.named_by(name)] or names
        return UNREADABLE if not names else WRONG_NODE if names[0] in _known_nodes(view.study) else UNKNOWN_NAME

    kinds = np.array(list(map(kind_of_wrong, rows.itertuples())), str)
    wrong = {kind: rows[WRONG] * (kinds == kind) for kind in (WRONG_NODE, UNKNOWN_NAME, UNREADABLE)}
    return rows[shares.KEYS].assign(**{ABSTAINS: rows[DECLINED], STILL_RIGHT: rows[RIGHT]}, **wrong)


def _share_of(view: View, part: str, rows: pd.DataFrame) -> Array:
    complete, after = view.draw_shares(part)
    system = pd.Index(view.systems).get_indexer(rows["system"])
    instance = pd.Index(view.study.instances["instance_id"]).get_indexer(rows["instance_id"])
    operator = pd.Index(view.study.operators).get_indexer(rows["operator"])
    return np.where(operator < 0, complete[system, instance], after[rows["draw"], system, instance, operator]) / 100


@remembered
def _known_nodes(study: Study) -> NameHashes:
    return study.reader.node_names(study.dataset)


# Words


def on_abstention(view: View, operator: str, abstention: pd.DataFrame) -> list[str]:
    """From `abstention`. A system is said to abstain more or less only where the test says so."""
    if abstention.empty:
        return [f"This cohort has no question from which {title_of(operator)} removed every gold answer."]
    rows = abstention[abstention["system"].isin(view.under_test)]
    cohort = view.included[:, view.study.operators.index(operator)].sum()
    gone = span(abstention["n"])
    said = [f"{title_of(operator)} removed every gold answer from {gone} of {count(cohort, 'question')}."]
    moved = rows[rows["distinct"]].sort_values("delta", ascending=False)
    said += [
        f"{row.system} declines significantly {'more' if row.delta > 0 else 'less'} once the answer is gone: "
        f"on {row.after:.0f}% of them, against {row.complete:.0f}% when their graphs are complete."
        for row in moved.head(_SPELLED_OUT).itertuples()
    ]
    if len(moved) > _SPELLED_OUT:
        said.append(f"The rate also changes significantly for {listed(moved['system'].iloc[_SPELLED_OUT:])}.")
    rest = rows[~rows["distinct"]]
    if never := rest.loc[rest["after"] == 0, "system"].tolist():
        said.append(f"{listed(never)} {'declines' if len(never) == 1 else 'decline'} none of them.")
    if others := rest.loc[rest["after"] > 0, "system"].tolist():
        untested = rest["p_holm"].isna().all()
        verdict = "these are too few for a test" if untested else "the change in declining is not significant"
        said.append(f"For {listed(others)}, {verdict}.")
    return said


# Figure


def reaction_bars(table: pd.DataFrame, abstention: pd.DataFrame) -> Figure:
    """A bar for each system. Abstentions come first, so that the diamond of the complete graphs lies against them.

    There are no diamonds if all would stand at zero.
    """
    first = table.drop_duplicates("system")
    systems = first["system"].tolist()
    hovers = [
        f"{plots.plain(row.system)}<br>declines {points(row.complete)}% of the same questions' complete graphs"
        for row in abstention.itertuples()
    ]
    complete: Spec = {"type": "scatter", "mode": "markers", "name": "Declines on complete graphs", "marker": _DIAMOND}
    complete |= {"x": abstention["complete"].tolist(), "y": [systems.index(name) for name in abstention["system"]]}
    complete |= {"hovertext": hovers, "hoverinfo": "text", "cliponaxis": False}
    return plots.figure(
        [*shares.segments(table, systems, REACTIONS, _COLOURS), *([complete] if any(complete["x"]) else [])],
        (190 if plots.is_narrow() else 120) + _ROW_PIXELS * len(systems),
        xaxis=plots.axis(f"% of the {span(first['n'])} questions whose answer is gone", range=[0, 100]),
        yaxis=shares.rows_axis([plots.system_label(row, 34) for row in first.itertuples()]),
        barmode="relative",
        margin={"l": 8, "r": 16, "t": 126 if plots.is_narrow() else 56, "b": 8},
    )


# Sections


def _folded(view: View, options: Options) -> Iterator[Section]:
    label = "Does it know that it doesn't know? The shares where every gold answer has gone"
    yield detail(label, "reactions", partial(_reactions, view, options))


def _reactions(view: View, options: Options) -> Iterator[Section]:
    operator = (choice := options.operator(view)).value
    rates = abstention(view, operator)
    exhibits: list[Exhibit] = [Controls([choice])]
    if len(rates):
        table, title = (
            reactions(view, operator),
            f"What each system does once {title_of(operator)} has removed the answer",
        )
        never = [] if rates["complete"].any() else ["No system declines on the same questions' complete graphs."]
        key = [shares.drawn_meanings(REACTIONS, table), *never, *orphans_key(table)]
        draw = partial(reaction_bars, table, rates)
        exhibits += [
            Chart(title, draw, Stamp.of(view), key, leads_to=to_condition, options={"operator": operator}),
            Folded("Every reaction, and the rise in declining", "unsupported", partial(_tables, view, operator)),
        ]
    said = on_abstention(view, operator, rates)
    yield Section(finding=[" ".join(said[:2]), " ".join(said[2:])], exhibits=exhibits, is_blank=rates.empty)


def _tables(view: View, operator: str) -> list[Table]:
    gone = f"The percentages are of the N questions from which {title_of(operator)} removed every gold answer."
    rates, stamp = (
        abstention(view, operator),
        Stamp.of(view, figures=gone, intervals="Intervals are 95%, and paired for a rise."),
    )
    names = {"system": "System", "n": "N", "complete": "Declines when complete, %", "after": "Declines afterwards, %"}
    return [
        Table(
            "abstention", rates[list(names)].rename(columns=names).assign(Rise=cells_of(rates, estimate_cell)), stamp
        ),
        shares.shares_table("reactions", reactions(view, operator), "Reaction", stamp),
    ]


FINDINGS = (Finding("reactions", "profiles", _folded),)
