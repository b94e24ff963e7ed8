"""The list beside an instance: what it says of itself, and its rows."""

import json
import zlib
from typing import Any

import pandas as pd

from missdiag_core.dashboard.components import go, show_rows
from missdiag_core.dashboard.focus import OF_A_QUESTION
from missdiag_core.findings.instances import Focus, found_outside, instances_behind
from missdiag_core.notices import count
from missdiag_core.stats.memory import briefly_remembered
from missdiag_core.stats.view import View
from missdiag_core.wording import label_of, over_draws, points, shorten

_QUESTION_CHARACTERS = 240


def show_list(view: View, focus: Focus, system: str) -> None:
    """`system` is the one whose answers are shown beside it."""
    show_rows(_list_data(view, focus, system), lambda name: go(instance=name, **dict.fromkeys(OF_A_QUESTION)))


@briefly_remembered
def _list_data(view: View, focus: Focus, system: str) -> dict[str, Any]:
    """What the search finds beyond the list comes last, and counts in no number."""
    listed, outside = instances_behind(view, focus), found_outside(view, focus)
    several = len(focus.systems) > 1
    ranking = f"the mean of {len(focus.systems)} systems" if several else focus.systems[0]
    if not focus.by_single_edges:
        ranking += over_draws({name: draws for name, draws in view.draws.items() if name in focus.systems})
    if focus.systems != (system,):
        ranking += f". The answers shown are those of {system}."
    data: dict[str, Any] = {
        "summary": _summary(listed),
        "order": f"δ is the points lost: {'lowest' if focus.show == 'gain' else 'highest'} first, for {ranking}",
        "averaged": ", ".join(focus.systems),
        "listed": len(listed),
        "outside": f"{len(outside):,} found outside this list" if len(outside) else "",
        "left_behind": OF_A_QUESTION,
        "rows": [*_rows(listed), *_rows(outside)],
    }
    return data | {"digest": zlib.crc32(json.dumps(data).encode())}


def kind_of(delta: float) -> str:
    """The CSS class of a δ."""
    return "loss" if delta > 0 else "gain" if delta < 0 else ""


def _summary(listed: pd.DataFrame) -> str:
    known = int(listed["delta"].count())
    mean = f", mean δ {points(listed['delta'].mean())}" if known else ""
    return count(len(listed), "question") + mean + (f" over the {known:,} with one" if 0 < known < len(listed) else "")


def _rows(rows: pd.DataFrame) -> list[tuple[str, ...]]:
    states = {state: label_of(state.strip("()")) for state in rows["evidence"].unique()}
    columns = (rows[name].tolist() for name in ("instance_id", "question", "delta", "evidence", "in_cohort"))
    return [
        (
            instance_id,
            shorten(question, _QUESTION_CHARACTERS),
            points(delta),
            kind_of(delta),
            states[evidence] if in_cohort else f"Outside the cohort · {states[evidence]}",
        )
        for instance_id, question, delta, evidence, in_cohort in zip(*columns, strict=True)
    ]
