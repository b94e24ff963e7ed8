"""The charts of the Causes page."""

from functools import partial

from missdiag_core.analysis import causes, profiles
from missdiag_core.analysis.view import View
from missdiag_core.answers import EXITS
from missdiag_core.errors import MissDiagError
from missdiag_core.figures import bars
from missdiag_core.narrative import glossary
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.report.chart import Chart, Options, orphans_key


def _causes(view: View, _: Options) -> Chart:
    parts, table = causes.causes(view), profiles.profile(view)
    drawn = {name: meaning for name, meaning in glossary.CAUSES.items() if name in set(parts["cause"])}
    key = (glossary.meanings(drawn), glossary.CAUSES_CAVEAT, *orphans_key(table))
    draw = partial(bars.cause_bars, parts, table, view.title)
    return Chart(
        "Each Δ by what the removal did to the evidence", "causes", draw, Stamp.of(view), key, len(view.systems)
    )


def _exits(view: View, _: Options) -> Chart:
    if (table := causes.exits(view)).empty:
        raise MissDiagError("None of these systems is a pipeline.")
    stamp = Stamp.of(view, systems=tuple(name for name in view.systems if name in set(table["system"])))
    key = (glossary.meanings({name: meaning for name, meaning in EXITS.items() if name in set(table["exit"])}),)
    draw = partial(bars.exit_bars, table, view.systems, view.study.operators)
    return Chart("How each pipeline came to its answer", "causes", draw, stamp, key, len(stamp.systems))


CHARTS = {"causes": _causes, "exits": _exits}
