from typing import Any

import pandas as pd
import streamlit as st

from missdiag_core.analysis import comparison
from missdiag_core.analysis.pairing import Pair, is_masked, mask_twin, sibling
from missdiag_core.analysis.profiles import LEFT, LOST
from missdiag_core.analysis.slices import TARGETED
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.exhibits import by_row, chart, choose_measure, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.loading import database_path, snapshot
from missdiag_core.dashboard.text import say
from missdiag_core.narrative.comparison import caveats, findings, scope, stamp_of
from missdiag_core.narrative.glossary import title_of
from missdiag_core.report import pair_tables


def choose_pair(view: View) -> Pair | None:
    """The sidebar's systems come first. Any can be chosen, since no third one has a say here."""
    study, datasets = view.study, snapshot(database_path()).datasets
    twin = mask_twin(study) if len(datasets) > 1 else None
    columns = st.columns(3 if len(datasets) > 1 else 2)
    systems = list(dict.fromkeys([*view.systems, *study.systems.index]))
    with columns[0]:
        first = url.choose("First system", "first", systems)
    other = study
    if len(datasets) > 1:
        with columns[2]:
            usual = twin if twin and len(systems) == 1 else study.dataset
            other = sibling(study, url.choose("The second's data set", "against", datasets, usual, resets=["second"]))
    across = other is not study
    seconds = other.systems.index.tolist() if across else [system for system in systems if system != first]
    if not seconds:
        say("There is no second system. Run another, or choose another data set for the second.", tone="finding")
        return None
    with columns[1]:
        second = url.choose("Second system", "second", seconds, first, quietly=url.read_all("second") == [first])
    if twin and (other.dataset, second) != (twin, first) and first in study.reader.systems(twin):
        names = "real" if is_masked(study) else "masked"
        label = f"Is it memory? Compare the first system with itself on {names} names"
        navigation.link("compare", label, first=first, second=first, against=twin, measure=LEFT)
    return Pair.of(view, first, second, other)


def place_of(view: View, pair: Pair, side: int) -> dict[str, Any]:
    """The Instance page's parameters for one of the two, on the pair's own instances as far as it can."""
    place: dict[str, Any] = {"system": pair.views[side].chosen[0]}
    if pair.across:
        return place | {"dataset": pair.views[side].study.dataset, "systems": pair.views[side].chosen}
    on_the_same = set(pair.together.systems) <= set(view.systems) and (view.included == pair.included).all()
    return place if on_the_same else place | {"systems": pair.together.chosen}


def lists_behind(view: View, pair: Pair) -> dict[str, dict[str, Any]]:
    """For each column of `delta_differences` that a list gives: that list. None spans two data sets."""
    if pair.across:
        return {}
    (first, second), (ours, theirs) = pair.together.chosen, (place_of(view, pair, side) for side in (0, 1))
    return {
        "n": ours,
        "first": ours,
        "second": theirs,
        "only_first": ours | {"versus": second, "show": "loss"},
        "only_second": theirs | {"versus": first, "show": "loss"},
        "both": ours | {"also": second, "show": "loss"},
    }


def delta_table(view: View, pair: Pair, deltas: pd.DataFrame, name: str, headings: dict[str, str], key: str) -> None:
    lists, columns = lists_behind(view, pair), {heading: column for column, heading in headings.items()}

    def from_cell(row: int, heading: str) -> dict[str, Any] | None:
        column = columns[heading]
        return lists[column] | {"operator": deltas.at[row, "operator"]} if column in lists else None

    table(pair_tables.laid_out(deltas, headings), name, from_cell, stamp=stamp_of(pair, key))


def only_one_breaks(view: View, pair: Pair) -> None:
    operator = url.choose("Operator", "operator", view.study.operators, TARGETED, title_of, look="buttons")
    for side in (0, 1):
        rows = comparison.lone_breaks(pair, side, operator)
        said = (
            f"Under {title_of(operator)}, {pair.names[side]} loses on {rows['held'].sum():,} where "
            f"{pair.names[1 - side]} holds, and on {(~rows['held']).sum():,} where that one was never right."
        )
        say(said)
        place = place_of(view, pair, side) | {"operator": operator}
        leads_to = by_row(rows.assign(instance=rows["instance_id"]), "instance", **place)
        noted = stamp_of(pair, f"{said} δ is the points that {pair.names[side]} loses, of its complete score.")
        table(pair_tables.lone_breaks_table(rows), f"only_one_breaks_{side + 1}", leads_to, stamp=noted)


def body(view: View) -> None:
    if not (pair := choose_pair(view)):
        return
    scores, deltas = comparison.score_differences(pair), comparison.delta_differences(pair)
    say(scope(pair) if pair.across else f"{view.study.dataset}. {scope(pair)}", tone="note")
    say(*findings(pair, scores, deltas), tone="finding")
    say(*caveats(pair), tone="warning")
    if not pair.included.any():
        return

    def from_bar(point: dict[str, Any]) -> dict[str, Any] | None:
        if (lead := deltas.set_index("operator")["delta"].get(point["operator"])) is None:
            return None
        side, column = (0, "only_first") if lead >= 0 else (1, "only_second")
        return point | lists_behind(view, pair).get(column, place_of(view, pair, side))

    chosen = {"first": pair.first.chosen[0], "second": pair.second.chosen[0]}
    against = {"against": pair.second.study.dataset} if pair.across else {}
    chart("difference", view, from_bar, **chosen, **against, measure=choose_measure((LOST, LEFT)))
    table(
        pair_tables.laid_out(scores, pair_tables.score_headings(pair)),
        "scores",
        stamp=stamp_of(pair, pair_tables.SCORES_KEY),
    )
    delta_table(view, pair, deltas, "difference", pair_tables.delta_headings(pair), pair_tables.DELTAS_KEY)
    delta_table(view, pair, deltas, "breaks", pair_tables.break_headings(pair), pair_tables.BREAKS_KEY)
    say(pair_tables.BREAKS_KEY, tone="note")
    with url.expander("The questions where only one of them breaks", "questions") as part:
        if part.open:
            only_one_breaks(view, pair)


show_page(
    "compare",
    "The first system minus the second, paired by instance, with 95% intervals: who scores more, and who loses more. "
    "Click a bar for the questions where only the more fragile one breaks.",
    body,
    needs_cohort=False,
    own_scope=True,
)
