"""Is it the seed, and is it noise? The spread between draws, and each operator beside the placebo."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.profile.numbers import profile
from missdiag_core.findings.profile.words import controls_aside
from missdiag_core.protocol.operators import PLACEBO
from missdiag_core.sections import plots
from missdiag_core.sections.cells import Cell, estimate_cell
from missdiag_core.sections.plots import Panels, Spec, padded_range
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Section, Table
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats import ranking
from missdiag_core.stats.memory import Memory, remembered
from missdiag_core.stats.statistics import Array, estimate_change, with_holm
from missdiag_core.stats.study import draws_reached, mean_score
from missdiag_core.stats.view import View
from missdiag_core.wording import LOST, PAIRED_INTERVALS, listed, points, title_of

DRAW_COLUMNS = ["system", "operator", "draw", "n", "delta", "ci_low", "ci_high", "p_holm"]
PLACEBO_COLUMNS = ["system", "operator", "n", "delta", "ci_low", "ci_high", "scores_changed", "answers_changed"]
PLACEBO_COLUMNS += ["beyond", "beyond_low", "beyond_high", "p_holm"]
_BEYOND = {"delta": "beyond", "ci_low": "beyond_low", "ci_high": "beyond_high", "note": "beyond_note"}
SPREAD_KEY = "Each draw removes other edges from the same questions. The spread shows how much of a Δ is that choice."
PLACEBO_KEY = (
    "The placebo removes nothing and gives the edges in another order. “Beyond placebo” is an operator's Δ minus the "
    "placebo's, question by question."
)
_TERMS = "Each draw removes other edges. The placebo removes none, and only changes their order."
_TITLE = "Is it the seed, or noise?"
_DOTS_WIDTH = 0.36


# Numbers


@dataclass(frozen=True)
class Checks:
    """What a view's draws and placebo show, in points."""

    view: View

    @property
    def memory(self) -> Memory:
        return self.view.memory

    @property
    def key(self) -> Hashable:
        return self.view.key

    @property
    def repeated(self) -> list[str]:
        """The systems that have several draws."""
        return [system for system, draws in self.view.draws.items() if draws > 1]

    @property
    @remembered
    def spread(self) -> pd.DataFrame:
        """One row per operator and system of `repeated`: the mean, `lowest`, `highest` and `sd` of its draws' Δ, the
        number of `draws`, and in how many of them it is `distinct` from zero."""
        cells = by_draw(self.view, self.repeated).dropna(subset="delta").groupby(["system", "operator"], sort=False)
        summaries = {"delta": "mean", "lowest": "min", "highest": "max", "sd": "std", "draws": "size"}
        table = cells["delta"].agg(**summaries).assign(n=cells["n"].first(), distinct=cells["distinct"].sum())
        return table.reset_index()

    @cached_property
    def placebo_draws(self) -> dict[str, int]:
        """The view's systems that have the placebo on nearly all of its instances, each with its number of orders."""
        if not self.view.study.has_placebo:
            return {}
        reached = draws_reached(~np.isnan(self._placebo_scores[1]), self.view.included.any(1))
        return {
            system: min(draws, orders)
            for (system, draws), orders in zip(self.view.draws.items(), reached.tolist(), strict=True)
            if orders
        }

    @property
    @remembered
    def placebo(self) -> pd.DataFrame:
        """For each system of `placebo_draws`, a row for `reorder` and one for each operator. May be empty.

        `scores_changed` and `answers_changed` are percentages. `beyond` is an operator's Δ minus the placebo's, paired
        by instance. `p_holm` tests that against zero; in the placebo's own rows, it tests their Δ.
        """
        if not (systems := list(self.placebo_draws)):
            return pd.DataFrame(columns=PLACEBO_COLUMNS)
        view, rows = self.view, self.view.rows_of(systems)
        orders, draws = list(self.placebo_draws.values()), [view.draws[system] for system in systems]
        complete, reordered = (scores[..., rows, :] for scores in self._placebo_scores)
        means = [mean_score(reordered[:count, row], complete[row]) for row, count in enumerate(orders)]
        noise = 100 * (complete - np.array(means))
        answered = ~np.isnan(noise).any(0)
        among = slice(view.most_draws), view.study.systems.index.isin(systems)
        changed = view.study.changed_answers(view.severity)[among]
        by_order = view.study.under((PLACEBO,)).changed_answers(0)[among][..., 0]

        def part(operator: str, delta: Array, new_score: Array, new_answers: Array, chosen: Array) -> pd.DataFrame:
            counts = orders if operator == PLACEBO else draws
            return estimate_change(delta[:, chosen], view.groups[chosen]).assign(
                system=systems,
                operator=operator,
                scores_changed=_percent(new_score[..., chosen], counts),
                answers_changed=_percent((new_score | new_answers)[..., chosen], counts),
            )

        own = part(PLACEBO, noise, reordered != complete, by_order, answered & view.included.any(1))
        parts = []
        for position, operator in enumerate(view.study.operators):
            delta, chosen = view.delta[rows, :, position], answered & view.included[:, position]
            new_score = view.draw_delta[..., position][:, rows] != 0
            beyond = estimate_change((delta - noise)[:, chosen], view.groups[chosen]).rename(columns=_BEYOND)
            tested = {name: beyond[name] for name in [*_BEYOND.values(), "p"]}
            parts.append(part(operator, delta, new_score, changed[..., position], chosen).assign(**tested))
        # In every part, a row's index is its system's position.
        return pd.concat([with_holm(own), with_holm(pd.concat(parts))]).sort_index(kind="stable", ignore_index=True)

    @cached_property
    def _placebo_scores(self) -> tuple[Array, Array]:
        """Of the view's systems: on complete graphs, and on reordered ones draw by draw."""
        study = self.view.study.under((PLACEBO,))
        scores, rows = study.draw_scores(self.view.metric), study.systems.index.isin(self.view.systems)
        return scores.complete[rows], scores.perturbed[: self.view.most_draws, 0, ..., 0][:, rows]


@remembered
def by_draw(view: View, systems: Sequence[str]) -> pd.DataFrame:
    """One row per system, operator and draw of its own: what that draw alone gives, on the view's instances."""
    parts = []
    for draw, deltas in enumerate(view.draw_delta):
        having = [system for system in systems if draw < view.draws[system]]
        rows, cells = view.rows_of(having), []
        for position, operator in enumerate(view.study.operators):
            inside = view.included[:, position]
            found = estimate_change(deltas[rows, :, position][:, inside], view.groups[inside])
            cells.append(found.assign(system=having, operator=operator, row=rows, position=position))
        parts.append(with_holm(pd.concat(cells)).assign(draw=draw))
    table = pd.concat(parts).sort_values(["row", "position", "draw"], ignore_index=True)
    return table.drop(columns=["row", "position"])


def _percent(changed: Array, draws: Sequence[int]) -> Array:
    """By system, from draws × systems × instances, of which each system has the first `draws`."""
    return [100 * changed[:count, row].mean() for row, count in enumerate(draws)] if changed.size else np.nan


# Words


class _Verdict(NamedTuple):
    """Of one check under one operator: the systems under test whose loss passes it, and those whose loss does not."""

    passed: list[str]
    failed: list[str]


def _verdicts(checks: Checks, operator: str) -> tuple[_Verdict, _Verdict]:
    """Whether a loss is significant in every draw; and whether it significantly exceeds the placebo's.

    A system with too few questions for a test is in neither list. Nor is one whose answers no order changes, since
    its placebo shows nothing.
    """

    def verdict(cells: pd.DataFrame, sign: str) -> _Verdict:
        own = cells[(cells["operator"] == operator) & cells["system"].isin(checks.view.under_test)]
        own = own.dropna(subset="p_holm")
        holds = (own["distinct"] & (own[sign] > 0)).groupby(own["system"], sort=False).all()
        return _Verdict(holds.index[holds].tolist(), holds.index[~holds].tolist())

    placebo, none = checks.placebo, _Verdict([], [])
    moved = placebo.loc[(placebo["operator"] == PLACEBO) & (placebo["answers_changed"] > 0), "system"]
    return (
        verdict(by_draw(checks.view, checks.repeated), "delta") if checks.repeated else none,
        verdict(placebo[placebo["system"].isin(moved)], "beyond") if len(moved) else none,
    )


def on_checks(checks: Checks) -> list[str]:
    """The answer, for the operator that costs most; and then whether it is the same for the others."""
    operator = ranking.worst_operator(checks.view).best
    seed, noise = _verdicts(checks, operator)
    claims: dict[str, list[str]] = defaultdict(list)
    for what, verdict in (("significant in every draw", seed), ("significantly above the placebo's", noise)):
        for verb, systems in (("is not", verdict.failed), ("is", verdict.passed)):
            if systems:
                claims[listed(systems)].append(f"{verb} {what}")
    if not claims:
        return [
            "This run cannot tell. It takes a system other than a control, enough questions, and either several draws "
            "or answers that change with the order of the edges."
        ]
    if seed.failed or noise.failed:
        answer = "It may be, for some" if seed.passed or noise.passed else "It may be"
    elif seed.passed and noise.passed:
        answer = "Neither, where it was checked"
    else:
        answer = "Not the seed" if seed.passed else "Not noise from the order of the edges"
    reasons = "; that of ".join(f"{systems} {' and '.join(own)}" for systems, own in claims.items())
    said = [f"{answer}: under {title_of(operator)}, the loss of {reasons}."]
    others = [name for name in checks.view.study.operators if name != operator]
    if unsure := [name for name in others if any(each.failed for each in _verdicts(checks, name))]:
        said.append(f"Under {listed(map(title_of, unsure))}, chance is not ruled out for at least one system.")
    return said


def on_spread(checks: Checks) -> list[str]:
    """The widest range between draws."""
    view = checks.view
    if not checks.repeated or (cells := checks.spread[checks.spread["system"].isin(view.under_test)]).empty:
        return []
    widest = cells.loc[(cells["highest"] - cells["lowest"]).idxmax()]
    if widest["highest"] == widest["lowest"]:
        return [f"All draws give the same Δ in every cell{controls_aside(view)}."]
    return [
        f"Δ varies most{controls_aside(view)} for {widest['system']} under {title_of(widest['operator'])}: from "
        f"{points(widest['lowest'])} to {points(widest['highest'])} points over its {widest['draws']} draws."
    ]


def on_placebo(checks: Checks) -> list[str]:
    """What the order alone changes."""
    cells = checks.placebo[checks.placebo["system"].isin(checks.view.under_test)].dropna(subset="delta")
    own, said = cells[cells["operator"] == PLACEBO], []
    if len(moved := own[own["answers_changed"] > 0]):
        most = moved.sort_values(["scores_changed", "answers_changed"]).iloc[-1]
        among = f", the most of {len(own)} systems" if len(own) > 1 else ""
        said.append(
            f"Another order of the same edges changes {points(most['scores_changed'])}% of the scores "
            f"of {most['system']}{among}."
        )
        if shifted := moved.loc[moved["distinct"], "system"].tolist():
            said.append(f"The placebo's own Δ is significant for {listed(shifted)}.")
    if blind := own.loc[own["answers_changed"] == 0, "system"].tolist():
        said.append(
            f"The order changed no answer of {listed(blind)}. A system that sorts or indexes the edges never sees it, "
            "so this rules out no other noise."
        )
    return said


def placebo_gaps(checks: Checks) -> list[str]:
    """What the placebo's figures leave out of the view."""
    view, said = checks.view, []
    if not view.study.has_placebo or not view.included.any():
        return []
    if lacking := [system for system in view.systems if system not in checks.placebo_draws]:
        said.append(f"The placebo is missing or unfinished for {listed(lacking)}.")
    if checks.placebo_draws:
        if fewer := [system for system, orders in checks.placebo_draws.items() if orders < view.draws[system]]:
            said.append(f"The placebo has fewer draws than the operators for {listed(fewer)}.")
        if (size := checks.placebo["n"].max()) < (cohort := view.included.any(1).sum()):
            said.append(f"The placebo, and each Δ beside it, rests on {size:,} of the {cohort:,} questions.")
    return said


# Figure


def check_dots(means: pd.DataFrame, draws: pd.DataFrame, metric_title: str, sheet: int | None = None) -> Figure:
    """A panel for each system. `means` has a row for each operator and the placebo; `draws`, one for each draw."""
    operators, systems = means["operator"].unique().tolist(), means["system"].unique().tolist()
    panels = Panels([plots.plain(system, 34) for system in systems], 132, sheet)
    by_cell = defaultdict(list)
    for draw in draws.itertuples():
        by_cell[draw.system, draw.operator].append(draw)
    for row in means.itertuples():
        panel, x = systems.index(row.system), operators.index(row.operator)
        colour, symbol = plots.mark_of(row.operator, operators)
        mean = _dots([row], [x], [title_of(row.operator)], {"color": colour, "symbol": symbol, "size": 11})
        if pd.notna(row.ci_low):
            ends = {"array": [row.ci_high - row.delta], "arrayminus": [row.delta - row.ci_low]}
            mean["error_y"] = {"type": "data", "symmetric": False, "color": colour, "thickness": 1.5, "width": 4} | ends
        panels.add(panel, mean, title_of(row.operator))
        if each := by_cell[row.system, row.operator]:
            places = [x + 0.16 + _DOTS_WIDTH * draw.draw / len(each) for draw in each]
            headings = [f"{title_of(row.operator)}, draw {draw.draw}" for draw in each]
            dots = _dots(each, places, headings, {"color": colour, "symbol": "circle-open", "size": 6})
            panels.add(panel, dots, title_of(row.operator), legend=False)
    heights = [*means[["delta", "ci_low", "ci_high"]].to_numpy(float).ravel(), *draws["delta"]]
    x_axis = plots.labelled_axis([], [], range=[-0.5, len(operators) - 0.3])
    return panels.figure(x_axis, plots.axis(f"Δ {metric_title}", range=padded_range(heights)))


def _dots(rows: list[Any], places: list[float], headings: list[str], marker: Spec) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": places,
        "y": [row.delta for row in rows],
        "marker": marker,
        "hovertext": [plots.hover(row, row.system, heading) for row, heading in zip(rows, headings, strict=True)],
        "hoverinfo": "text",
    }


# Sections


def _spread_table(checks: Checks) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "n": "N", "delta": "Δ", "lowest": "Lowest Δ"}
    names |= {"highest": "Highest Δ", "sd": "SD", "draws": "Draws", "distinct": "Significant draws"}
    return checks.spread[list(names)].rename(columns=names)


def _placebo_table(checks: Checks) -> pd.DataFrame:
    if (rows := checks.placebo).empty:
        return rows
    is_placebo = rows["operator"] == PLACEBO
    beyond = rows.assign(**{name: rows[column] for name, column in _BEYOND.items()})

    def cells(table: pd.DataFrame, starred: pd.Series) -> list[Cell]:
        tested = table.assign(p_holm=table["p_holm"].where(starred))
        return [estimate_cell(row) for row in tested.itertuples()]

    return pd.DataFrame(
        {
            "System": rows["system"],
            "Operator": rows["operator"].mask(is_placebo, "placebo"),
            "N": rows["n"],
            "Δ": cells(rows, is_placebo),
            "Scores changed, %": rows["scores_changed"],
            "Answers changed, %": rows["answers_changed"],
            "Beyond placebo": cells(beyond.assign(note=beyond["note"].fillna("")), ~is_placebo),
        }
    )


def _checks(view: View, options: Options) -> Iterator[Section]:
    checks = Checks(view)
    if options.measure().value != LOST or not (view.included.any() and (checks.repeated or view.study.has_placebo)):
        return
    folds = []
    if systems := [system for system in view.systems if system in (*checks.placebo_draws, *checks.repeated)]:
        # A panel for each system costs the browser more than all the rest of the page.
        folds.append(
            Folded(
                "The draws and the placebo as a chart", "chart", lambda: [_chart(checks, systems)], in_print="closed"
            )
        )
    if checks.repeated:
        folds.append(_folded_table(checks, "Spread between draws", "draws", SPREAD_KEY, _spread_table, on_spread))
    if checks.placebo_draws:
        folds.append(_folded_table(checks, "Beside the placebo", "placebo", PLACEBO_KEY, _placebo_table, on_placebo))
    notes = [_TERMS, *placebo_gaps(checks)]
    yield Section(_TITLE, finding=on_checks(checks), exhibits=folds, notes=notes)


def _folded_table(
    checks: Checks,
    title: str,
    name: str,
    key: str,
    make: Callable[[Checks], pd.DataFrame],
    say: Callable[[Checks], list[str]],
) -> Folded:
    def content() -> list[Section]:
        stamp = Stamp.measuring(
            checks.view, systems=tuple(dict.fromkeys((table := make(checks))["System"])), figures=key
        )
        return [Section(title, key, finding=say(checks), exhibits=[Table(name, table, stamp)])]

    return Folded(title, name, content, in_print="open")


def _chart(checks: Checks, systems: Sequence[str]) -> Chart:
    view, table = checks.view, profile(checks.view)
    placebo = checks.placebo[checks.placebo["operator"] == PLACEBO].assign(operator="placebo")
    means = pd.concat([table[table["system"].isin(systems)], *([placebo] if len(placebo) else [])])
    means, draws = means.dropna(subset="delta"), by_draw(view, checks.repeated)
    key = ["Filled marks are Δ, with 95% intervals.", *(["Rings are single draws."] if len(draws) else [])]
    stamp = Stamp.measuring(view, systems=tuple(systems), intervals=PAIRED_INTERVALS)
    return Chart(_TITLE, partial(check_dots, means, draws, view.title), stamp, key, len(systems))


FINDINGS = (
    Finding(
        "checks",
        "profiles",
        _checks,
        in_terminal=True,
        why_nothing="These systems have neither several draws nor the placebo.",
    ),
)
