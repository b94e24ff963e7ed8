"""The charts of the Causes page."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from missdiag_core.analysis import causes, profiles, reactions, retrieval
from missdiag_core.analysis.slices import TARGETED
from missdiag_core.analysis.view import View
from missdiag_core.answers import EXITS
from missdiag_core.errors import MissDiagError
from missdiag_core.figures import bars, shares
from missdiag_core.narrative import behaviour, glossary
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.report.chart import Chart, Options, orphans_key
from missdiag_core.scoring.metrics import metric_named


def _causes(view: View, _: Options) -> Chart:
    parts, table = causes.causes(view), profiles.profile(view)
    drawn = {name: meaning for name, meaning in glossary.CAUSES.items() if name in set(parts["cause"])}
    key = (glossary.meanings(drawn), glossary.CAUSES_CAVEAT, *orphans_key(table))
    draw = partial(bars.cause_bars, parts, table, view.title)
    return Chart(
        "Each Δ by what the removal did to the evidence", "causes", draw, Stamp.measuring(view), key, len(view.systems)
    )


def _exits(view: View, _: Options) -> Chart:
    if (table := causes.exits(view)).empty:
        raise MissDiagError("None of these systems is a pipeline.")
    stamp = Stamp.of(view, systems=tuple(name for name in view.systems if name in set(table["system"])))
    key = (glossary.meanings({name: meaning for name, meaning in EXITS.items() if name in set(table["exit"])}),)
    draw = partial(bars.exit_bars, table, view.systems, view.study.operators)
    return Chart("How each pipeline came to its answer", "causes", draw, stamp, key, len(stamp.systems))


def _reactions(view: View, options: Options) -> Chart:
    operator = options.get("operator", TARGETED)
    if (table := reactions.reactions(view, operator)).empty:
        raise MissDiagError(behaviour.no_answer_gone(operator))
    draw = partial(shares.reaction_bars, table, abstention := reactions.abstention(view, operator))
    never = [] if abstention["complete"].any() else ["No system abstains on the same instances' complete graphs."]
    key = (_meanings(reactions.REACTIONS, table), *never, *orphans_key(table))
    title = f"What each system does once {glossary.title_of(operator)} has removed the answer"
    return Chart(title, "causes", draw, Stamp.of(view), key)


def _retrieval(view: View, _: Options) -> Chart:
    if (table := retrieval.retrieval(view)).empty:
        raise MissDiagError(behaviour.NO_RETRIEVAL)
    evidence = "An answer's evidence is a shortest path to it from each source."
    others = ["The other systems do not say what they retrieved."] * (table["system"].nunique() < len(view.systems))
    key = (_meanings(retrieval.FATES, table), evidence, *others, *orphans_key(table))
    draw, stamp = partial(shares.retrieval_bars, table), retrieval_stamp(view, table)
    return Chart("Where each gold answer is lost", "causes", draw, stamp, key, len(stamp.systems))


def retrieval_stamp(view: View, table: pd.DataFrame) -> Stamp:
    """Of the view's metric, `retrieval.retrieval` takes only the way of matching."""
    matching = "semantic" if metric_named(view.metric).semantic else "exact"
    return Stamp.of(view, metric=f"{matching} recall", systems=tuple(table["system"].unique()))


def _meanings(parts: Mapping[str, str], table: pd.DataFrame) -> str:
    drawn = set(table.loc[table["percent"] > 0, "part"])
    return glossary.meanings({part: meaning for part, meaning in parts.items() if part in drawn})


CHARTS = {"causes": _causes, "exits": _exits, "reactions": _reactions, "retrieval": _retrieval}
