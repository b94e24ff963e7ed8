"""A comparison as a chart, tables and sections."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.errors import MissDiagError
from missdiag_core.findings import bars
from missdiag_core.findings.causes import to_condition
from missdiag_core.findings.compare import numbers
from missdiag_core.findings.compare.numbers import BREAKS
from missdiag_core.findings.compare.remedies import on_trade, treated
from missdiag_core.findings.compare.words import caveats, on_pair, scope, stamp_of
from missdiag_core.findings.outcomes.numbers import PARTS
from missdiag_core.findings.outcomes.sections import SHARES_LAYOUT, shares_cell
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.sections import plots
from missdiag_core.sections.cells import DISTINCT_MARK, cells_of, estimate_cell, p_cell
from missdiag_core.sections.section import (
    Chart,
    Choice,
    Controls,
    Exhibit,
    Finding,
    Folded,
    Link,
    Options,
    Parameters,
    Section,
    Table,
    by_row,
)
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.pairing import Pair, is_masked, mask_twin, sibling
from missdiag_core.stats.view import View
from missdiag_core.wording import (
    ALPHA_KEY,
    LEFT,
    LOST,
    PAIRED_INTERVALS,
    WRONG,
    isolated,
    joined,
    points,
    shorten,
    title_of,
)

SCORES_KEY = "Scores are in points, and the difference is the first system's minus the second's."
DELTAS_KEY = "Δ is the points that a system loses to the removal, and the difference is the first's minus the second's."
SHARES_KEY = f"{SHARES_LAYOUT} The difference is the first system's wrong share minus the second's."
BREAKS_KEY = (
    "These count questions. A system breaks where it loses points. “Only” counts those that the other had right, at "
    "least in part, and kept. Those that the other never had right show no robustness of its own, and are counted "
    "apart."
)


# Figure


def difference_bars(difference: pd.DataFrame, what: str, first: str, second: str) -> Figure:
    """The figure of the system `first` minus that of `second`. `what` names the figure."""
    every = list(difference.itertuples())
    rows = difference.assign(
        heading=f"{shorten(first, 30)} minus {shorten(second, 30)}",
        label=[title_of(row.operator) + f" {DISTINCT_MARK}" * bool(row.distinct) for row in every],
        detail=[f"{points(row.first)} against {points(row.second)}" if row.n else "no questions" for row in every],
        colour=[plots.mark_of(row.operator)[0] for row in every],
        hover=[plots.hover(row, title_of(row.operator), symbol="Difference") for row in every],
    )
    return bars.interval_bars(rows, ["operator"], f"Difference in {what}")


# Tables


def _with_intervals(pair: Pair, figures: str) -> Stamp:
    return replace(stamp_of(pair, figures), intervals=PAIRED_INTERVALS)


def score_headings(pair: Pair) -> dict[str, str]:
    """For each column of `score_differences` that its table shows."""
    return _headings(*(f"Score of {name}" for name in pair.names))


def delta_headings(pair: Pair) -> dict[str, str]:
    """For each column of `delta_differences` that its table shows."""
    return _headings(*(f"Δ of {name}" for name in pair.names))


def break_headings(pair: Pair) -> dict[str, str]:
    """For each column of `delta_differences` that the table of who breaks shows."""
    alone = [text for name in pair.names for text in (f"Only {name} breaks", f"{name} breaks, the other never right")]
    return {"operator": "Operator"} | dict(zip(BREAKS, ["Both break", *alone], strict=True))


def _headings(first: str, second: str) -> dict[str, str]:
    return {"operator": "Operator", "n": "N", "first": first, "second": second, "delta": "Difference", "p": "p (Holm)"}


def laid_out(differences: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    rows = list(differences.itertuples())
    cells = differences.assign(delta=list(map(estimate_cell, rows)), p=list(map(p_cell, rows)))
    return cells[list(headings)].rename(columns=headings)


def both_table(scores: pd.DataFrame, deltas: pd.DataFrame) -> pd.DataFrame:
    """The scores, with the difference of the two Δ beside them."""
    of_deltas = laid_out(deltas, {"operator": "Operator", "delta": "Δ difference", "p": "Δ p (Holm)"})
    return laid_out(scores, _headings("Score", "Baseline")).merge(of_deltas, "left", "Operator")


def shares_table(pair: Pair) -> Table:
    wrong = numbers.share_differences(pair, WRONG)
    columns: dict[str, Any] = {"Operator": wrong["operator"].array}
    for name, side in zip(pair.names, ("first", "second"), strict=True):
        shares = wrong[["n"]].assign(**{part: numbers.share_differences(pair, part)[side] for part in PARTS})
        columns[f"{name}: right / wrong / declined"] = cells_of(shares, shares_cell)
    columns |= {"Wrong, difference": cells_of(wrong, estimate_cell), "p (Holm)": cells_of(wrong, p_cell)}
    return Table("shares", pd.DataFrame(columns), _with_intervals(pair, SHARES_KEY))


def lone_breaks_table(questions: pd.DataFrame) -> pd.DataFrame:
    """From `lone_breaks`."""
    names = {"delta": "δ", "complete": "Complete", "held": "The other", "question": "Question", "gold": "Gold"}
    worded = questions.assign(held=questions["held"].map({True: "holds", False: "never right"}))
    return worded[[*names, "instance_id"]].rename(columns=names | {"instance_id": "Id"})


# Where a click leads


def _place_of(view: View, pair: Pair, side: int) -> dict[str, Any]:
    """The Instance page's parameters for one of the two, on the pair's own questions as far as it can."""
    own = pair.views[side]
    place: dict[str, Any] = {"system": own.chosen[0]}
    if own.study.label != view.study.label:
        # The two share other operators than the page has, which may have another severity.
        place["severity"] = own.severity if own.study.has_severity else None
        place["operators"] = own.study.label if tuple(own.study.operators) in own.study.operator_sets else None
    if pair.across:
        return place | {"dataset": own.study.dataset, "systems": own.chosen}
    on_the_same = set(pair.together.systems) <= set(view.systems) and np.array_equal(view.included, pair.included)
    return place if on_the_same else place | {"systems": pair.together.chosen}


def _lists_behind(view: View, pair: Pair) -> dict[str, dict[str, Any]]:
    """For each column of `delta_differences` that a list gives: that list. None spans two data sets."""
    if pair.across:
        return {}
    (first, second), (ours, theirs) = pair.together.chosen, (_place_of(view, pair, side) for side in (0, 1))
    return {
        "n": ours,
        "first": ours,
        "second": theirs,
        "only_first": ours | {"versus": second, "show": "loss"},
        "only_second": theirs | {"versus": first, "show": "loss"},
        "both": ours | {"also": second, "show": "loss"},
    }


def _from_bar(view: View, pair: Pair, measure: str, table: pd.DataFrame, point: dict[str, Any]) -> Parameters:
    """To the system that the bar shows to be worse: where it alone breaks, where it is wrong, or else all it has."""
    lead = table.set_index("operator").at[point["operator"], "delta"]
    side = int(lead > 0 if measure == LEFT else lead < 0)
    place = point | _place_of(view, pair, side)
    if measure == LOST:
        column = ("only_first", "only_second")[side]
        # A system can also lose more with no such question, where the other was never right.
        has_any = table.set_index("operator").at[point["operator"], column]
        return place | {"show": "loss"} | (_lists_behind(view, pair).get(column, {}) if has_any else {})
    if measure == WRONG:
        return to_condition(place | {"part": WRONG})
    return place | ({"operator": None} if point["operator"] == COMPLETE else {})


# Sections


def _compare(view: View, options: Options) -> Iterator[Section]:
    """The view's systems come first in the lists. Any can be chosen, since no third one has a say here."""
    study, datasets = view.study, view.study.reader.datasets()
    twin = mask_twin(study) if len(datasets) > 1 else None
    systems = list(dict.fromkeys([*view.systems, *study.systems.index]))
    first = options.one("first", "First system", systems)
    usual = twin if twin and len(systems) == 1 else study.dataset
    against = options.one("against", "The second's data set", datasets, usual, resets=["second"])
    other = sibling(study, against.value)
    seconds = [name for name in systems if name != first.value] if other is study else other.systems.index.tolist()
    if other is study:
        ours = set(study.systems.at[first.value, "operators"])
        seconds.sort(key=lambda name: ours.isdisjoint(study.systems.at[name, "operators"]))
    choices, links = [first, *([against] if len(datasets) > 1 else [])], []
    if seconds:
        usual_second = treated(study).get(first.value) if other is study else first.value
        # Choosing the second as the first is no mistake in the link.
        named = Options() if options.all("second") == [first.value] else options
        choices.insert(1, named.one("second", "Second system", seconds, usual_second))
    if (
        seconds
        and twin
        and (other.dataset, choices[1].value) != (twin, first.value)
        and first.value in study.reader.systems(twin)
    ):
        label = (
            f"Is it memory? Compare the first system with itself on {'real' if is_masked(study) else 'masked'} names"
        )
        links.append(Link(label, {"first": first.value, "second": first.value, "against": twin, "measure": LEFT}))
    for remedy, baseline in treated(study).items():
        if [choice.value for choice in choices[:2]] != [remedy, baseline] or other is not study:
            both = {"first": remedy, "second": baseline, "against": study.dataset, "measure": WRONG}
            links.append(Link(f"Does the remedy help? {remedy} against {baseline}", both))
    if not seconds:
        lacking = "There is no second system. Run another, or choose another data set for the second."
        yield Section("Compare", finding=[lacking], exhibits=[Controls(choices), *links])
        return
    try:
        section = _results(view, Pair.of(view, first.value, choices[1].value, other), choices, options)
    except MissDiagError as error:
        # The controls must stay, so that another pair can be chosen.
        section = Section("Compare", warnings=[str(error)], exhibits=[Controls(choices)])
    yield replace(section, exhibits=[*section.exhibits, *links])


def _results(view: View, pair: Pair, choices: list[Choice], options: Options) -> Section:
    measure, trade = options.measure((LOST, LEFT, WRONG)), on_trade(pair)
    said = [*trade, *on_pair(pair, WRONG)] if measure.value == WRONG else [*on_pair(pair, measure.value), *trade]
    about = scope(pair) if pair.across else f"{view.study.dataset}. {scope(pair)}"
    section = Section(joined(pair.names, " against "), about, "Click a bar for its questions.", said, caveats(pair))
    if not pair.included.any():
        return replace(section, exhibits=[Controls(choices)])
    exhibits: list[Exhibit] = [
        Controls([*choices, measure]),
        _chart(view, pair, measure.value),
        Folded("Every figure, with its test", "table", partial(_tables, view, pair), in_print="closed"),
        Folded("The questions where only one of them breaks", "questions", partial(_lone_breaks, view, pair, options)),
    ]
    return replace(section, exhibits=exhibits, notes=[ALPHA_KEY] if pair.first.study.has_severity else [])


def _tables(view: View, pair: Pair) -> Iterator[Section]:
    scores = laid_out(numbers.score_differences(pair), score_headings(pair))
    tables = {
        SCORES_KEY: Table("scores", scores, _with_intervals(pair, SCORES_KEY)),
        DELTAS_KEY: _delta_table(view, pair, "difference", delta_headings(pair), _with_intervals(pair, DELTAS_KEY)),
        SHARES_KEY: shares_table(pair),
        BREAKS_KEY: _delta_table(view, pair, "breaks", break_headings(pair), stamp_of(pair, BREAKS_KEY)),
    }
    return (Section(exhibits=[table], notes=[key]) for key, table in tables.items())


def _chart(view: View, pair: Pair, measure: str) -> Chart:
    if measure == LEFT:
        table, what, more, figures = numbers.score_differences(pair), view.title, "scores more", SCORES_KEY
    elif measure == WRONG:
        table, what, more = numbers.share_differences(pair, WRONG), "% wrong", "is wrong more often"
        figures = "The difference is the first system's percentage of wrong answers minus the second's."
    else:
        table, what, more, figures = numbers.delta_differences(pair), "points lost", "loses more", DELTAS_KEY
    marked = [f"{DISTINCT_MARK} is significant, after correcting for the number of bars."] * bool(
        table["distinct"].any()
    )
    return Chart(
        joined(pair.names, " against "),
        partial(difference_bars, table, what, *pair.names),
        stamp_of(pair, figures),
        [
            f"Right of zero, {isolated(pair.names[0])} {more} than {isolated(pair.names[1])}.",
            *bars.whiskers_key(table),
            *marked,
        ],
        leads_to=partial(_from_bar, view, pair, measure, table),
        options={**_options_of(pair), "measure": measure},
    )


def _options_of(pair: Pair) -> dict[str, str]:
    against = {"against": pair.second.study.dataset} if pair.across else {}
    return {"first": pair.first.chosen[0], "second": pair.second.chosen[0]} | against


def _delta_table(view: View, pair: Pair, name: str, headings: dict[str, str], stamp: Stamp) -> Table:
    deltas, lists = numbers.delta_differences(pair), _lists_behind(view, pair)
    columns = {heading: column for column, heading in headings.items()}

    def from_cell(row: int, heading: str) -> Parameters | None:
        column = columns[heading]
        return lists[column] | {"operator": deltas.at[row, "operator"]} if column in lists else None

    return Table(name, laid_out(deltas, headings), stamp, from_cell)


def _lone_breaks(view: View, pair: Pair, options: Options) -> Iterator[Section | Exhibit]:
    operator = (choice := options.operator(pair.first)).value
    yield Controls([choice])
    for side in (0, 1):
        rows = numbers.lone_breaks(pair, side, operator)
        loser, other = (isolated(pair.names[each]) for each in (side, 1 - side))
        said = (
            f"Under {title_of(operator)}, {loser} loses on {count(rows['held'].sum(), 'question')} where {other} "
            f"holds, and on {(~rows['held']).sum():,} where that one was never right."
        )
        place: dict[str, Any] = _place_of(view, pair, side) | {"operator": operator, "show": "loss"}
        # With `versus`, the question opens on a draw in which the other holds.
        versus = rows["held"].map({True: "" if pair.across else pair.views[1 - side].chosen[0], False: ""})
        leads_to = by_row(rows.assign(instance=rows["instance_id"], versus=versus), "instance", "versus", **place)
        stamp = stamp_of(pair, f"{said} δ is the points that {pair.names[side]} loses, of its complete score.")
        yield Section(
            finding=[said], exhibits=[Table(f"only_one_breaks_{side + 1}", lone_breaks_table(rows), stamp, leads_to)]
        )


def _usual_pairs(view: View) -> list[Parameters]:
    """The first two systems chosen, else the two that score most; each remedy against what it treats; and each system
    against its masked or named self.
    """
    complete = dict(zip(view.systems, view.complete[:, view.included.any(1)].mean(1), strict=True))
    ranked = [name for name in dict.fromkeys(view.chosen) if name in complete]
    ranked = ranked or sorted(complete, key=lambda name: (name not in view.under_test, -complete[name]))
    pairs = [Pair.of(view, ranked[0], ranked[1])] if len(ranked) > 1 else []
    remedies = [
        {"first": remedy, "second": baseline, "against": view.study.dataset, "measure": WRONG}
        for remedy, baseline in treated(view.study).items()
        if {remedy, baseline} <= complete.keys()
    ]
    if any(set(ranked[:2]) == {each["first"], each["second"]} for each in remedies):
        pairs = []
    if twin := mask_twin(view.study):
        other = sibling(view.study, twin)
        for system in view.under_test:
            # The twin may lack the system, the metric or the severity.
            with suppress(MissDiagError):
                if (pair := Pair.of(view, system, system, other)).included.any():
                    pairs.append(pair)
    return [*remedies, *({"against": view.study.dataset} | _options_of(pair) for pair in pairs)]


FINDINGS = (Finding("difference", "compare", _compare, _usual_pairs, needs_cohort=False),)
