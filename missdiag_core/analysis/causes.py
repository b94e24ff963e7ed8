"""What lies behind each Δ. The labels describe the graph and the matching; they prove no cause.

Over several draws, points and percentages weigh every draw alike, and an instance is counted once if any draw counts.
"""

import numpy as np
import pandas as pd

from missdiag_core.analysis.memory import briefly_remembered, remembered
from missdiag_core.analysis.statistics import Array
from missdiag_core.analysis.view import View
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES

EXACT, SEMANTIC = "exact_f1", "semantic_f1"
CAUSES = (*EVIDENCE_STATES, "matching")
NO_CAUSE = -1


@briefly_remembered
def draw_cause_codes(view: View) -> Array:
    """Draws × systems × instances × operators: positions in `CAUSES`, and `NO_CAUSE` where δ is 0 or missing."""
    codes = np.broadcast_to(view.draw_removals.evidence[:, None], view.draw_delta.shape)
    if {EXACT, SEMANTIC} <= set(view.study.metrics):
        only_matching = (view.draw_delta_under(SEMANTIC) == 0) & (abs(view.draw_delta_under(EXACT)) > 0)
        codes = np.where(only_matching, CAUSES.index("matching"), codes)
    return np.where(abs(view.draw_delta) > 0, codes, NO_CAUSE).astype(np.int8)


def cause_codes(view: View, draw: int = 0) -> Array:
    """One draw of `draw_cause_codes`."""
    return draw_cause_codes(view)[draw]


@remembered
def causes(view: View) -> pd.DataFrame:
    """Each cause's losses and gains, in points of Δ. For a system and operator they add up to Δ."""
    codes, rows = draw_cause_codes(view), []
    for row, system in enumerate(view.systems):
        for position, operator in enumerate(view.study.operators):
            place = slice(view.draws[system]), row, view.included[:, position], position
            delta, code = view.draw_delta[place], codes[place]
            for direction, moved in (("loss", delta > 0), ("gain", delta < 0)):
                for cause in np.unique(code[moved]):
                    chosen = moved & (code == cause)
                    part = chosen.any(0).sum(), delta.shape[1], delta[chosen].sum() / delta.size
                    rows.append((system, operator, CAUSES[cause], direction, *part))
    return pd.DataFrame(rows, columns=["system", "operator", "cause", "direction", "instances", "n", "points"])


def answer_gone(view: View, draw: int = 0) -> Array:
    """Instances × operators: a gold answer had a node, and in this draw no retained edge names any."""
    removals = view.draw_removals.at(draw)
    return (removals.evidence != list(EVIDENCE_STATES).index("unaligned")) & ~removals.answer_present


def draw_answer_gone(view: View) -> Array:
    """Draws × instances × operators: `answer_gone`, within the cohort."""
    return np.array([view.included & answer_gone(view, draw) for draw in range(view.most_draws)])


def exits_taken(view: View) -> pd.DataFrame:
    """The exit of each pipeline on each instance of the view, for the complete graph and each removal."""
    instances, operators = np.nonzero(np.column_stack([view.included, view.included.any(1)]))
    included = {
        "instance_id": view.study.instances["instance_id"].array[instances],
        "operator": np.array([*view.study.operators, COMPLETE])[operators],
    }
    pipelines = {name: draws for name, draws in view.draws.items() if view.family(name) not in ("control", "direct")}
    return view.study.queries.exits(view.severity, pipelines, pd.DataFrame(included))


@remembered
def exits(view: View) -> pd.DataFrame:
    """How many `instances`, and what `percent` of the answers, took each exit, by system and operator."""
    taken = exits_taken(view).groupby(["system", "operator", "exit"])["instance_id"]
    answers = taken.size()
    percent = 100 * answers / answers.groupby(["system", "operator"]).transform("sum")
    return pd.DataFrame({"instances": taken.nunique(), "percent": percent}).reset_index()
