"""The draws and the placebo, laid out once for the dashboard, the report and the terminal."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from missdiag_core.analysis import profiles
from missdiag_core.analysis.checks import Checks, by_draw
from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.figures.checks import check_dots
from missdiag_core.narrative import checks as sentences
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.report.cells import Cell, estimate_cell, table_part
from missdiag_core.report.chart import Chart, Options

TITLE = "Is it the seed, or noise?"
_TESTED = {"beyond": "delta", "beyond_low": "ci_low", "beyond_high": "ci_high", "beyond_note": "note"}


class Section(NamedTuple):
    name: str
    title: str
    key: str
    findings: list[str]
    gaps: list[str]
    table: pd.DataFrame
    stamp: Stamp


@remembered
def sections(view: View) -> list[Section]:
    """One for the draws and one for the placebo, as far as the view has them."""
    checks, found = Checks(view), []

    def add(name: str, title: str, key: str, said: list[str], gaps: list[str], table: pd.DataFrame) -> None:
        systems = tuple(dict.fromkeys(table.get("System", ())))
        found.append(Section(name, title, key, said, gaps, table, Stamp.measuring(view, systems=systems, figures=key)))

    if checks.repeated and view.included.any():
        add(
            "draws",
            "Spread between draws",
            sentences.SPREAD_KEY,
            sentences.on_spread(checks),
            [],
            _spread_table(checks),
        )
    if view.study.has_placebo and view.included.any():
        said, gaps = sentences.on_placebo(checks), sentences.placebo_gaps(checks)
        add("placebo", "Beside the placebo", sentences.PLACEBO_KEY, said, gaps, _placebo_table(checks))
    return found


def _spread_table(checks: Checks) -> pd.DataFrame:
    names = {"system": "System", "operator": "Operator", "n": "N", "delta": "Δ", "lowest": "Lowest Δ"}
    names |= {"highest": "Highest Δ", "sd": "SD", "draws": "Draws", "distinct": "Draws told from zero"}
    return checks.spread[list(names)].rename(columns=names)


def _placebo_table(checks: Checks) -> pd.DataFrame:
    if (rows := checks.placebo).empty:
        return rows
    is_placebo = rows["operator"] == REORDER
    beyond = rows.drop(columns=list(_TESTED.values())).rename(columns=_TESTED)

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


def has_chart(view: View) -> bool:
    """Whether the chart `checks` has anything to add to the profile."""
    return bool(view.included.any() and _charted(Checks(view)))


def _charted(checks: Checks) -> list[str]:
    """The systems that have several draws or the placebo."""
    return [system for system in checks.view.systems if system in (*checks.placebo_draws, *checks.repeated)]


def _chart(view: View, _: Options) -> Chart:
    if not has_chart(view):
        raise MissDiagError("These systems have neither several draws nor the placebo.")
    checks = Checks(view)
    systems, profile = _charted(checks), profiles.profile(view)
    placebo = checks.placebo[checks.placebo["operator"] == REORDER].assign(operator="placebo")
    means = pd.concat([profile[profile["system"].isin(systems)], *([placebo] if len(placebo) else [])])
    means, draws = means.dropna(subset="delta"), by_draw(view, checks.repeated)
    key = ["Filled marks are Δ, with paired 95% intervals.", *(["Rings are single draws."] if len(draws) else [])]
    drawn = partial(check_dots, means, draws, view.title)
    return Chart(TITLE, "profiles", drawn, Stamp.measuring(view, systems=tuple(systems)), tuple(key), len(systems))


CHARTS = {"checks": _chart}


def report_parts(view: View) -> list[dict[str, Any]]:
    """The sections, as `checks.html.jinja` takes them."""
    return [each._asdict() | {"table": table_part(each.table) if len(each.table) else None} for each in sections(view)]


def terminal_text(view: View, lay_out: Callable[[pd.DataFrame], str]) -> str:
    """What follows the profile in a terminal; empty without these options. `lay_out` aligns a table."""
    blocks = []
    for each in sections(view):
        blocks.append(f"{each.title}. {each.key}\n")
        blocks += [lay_out(each.table)] if len(each.table) else []
        blocks.append("".join(f"{sentence}\n" for sentence in [*each.findings, *each.gaps]))
    return "".join(f"\n{block}" for block in blocks if block)
