"""Every chart by name, so that a page, a pin and the report all draw it from the same few choices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from missdiag_core.analysis import causes, comparison, metric_comparison, profiles, published, runs, slices
from missdiag_core.analysis.pairing import Pair, sibling
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.figures import bars, curves, heatmap
from missdiag_core.narrative import glossary
from missdiag_core.narrative.comparison import stamp_of
from missdiag_core.narrative.provenance import size
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.report import cause_charts, checks, critical
from missdiag_core.report.chart import INTERVALS, Chart, Options, orphans_key
from missdiag_core.report.pair_tables import DELTAS_KEY, SCORES_KEY

BOTH_METRICS = "exact and semantic F1"
GAP_KEY = "The gap is Δ under Answer-adjacent minus Δ under Random."
_PAPER = Stamp("KGQAGen-10k dev, as published", "exact F1", f"{published.SEVERITY}", "the paper's", ())
PUBLISHED = _PAPER.in_measure()
PUBLISHED_METRICS = replace(_PAPER, metric=BOTH_METRICS).in_measure()
PUBLISHED_SLICES = replace(_PAPER, figures=f"{GAP_KEY} The four direct models are averaged.").in_measure()
_PROFILE_TITLES = {
    profiles.LOST: "What each system loses to each removal",
    profiles.LEFT: "What each system scores after each removal",
    profiles.KEPT: "The share of its score that each system keeps",
}


def chart_named(name: str, view: View | None, options: Options) -> Chart:
    """The chart `name` of a view. The published ones need none. Raises if the view has nothing for it."""
    if name in _PUBLISHED:
        return _PUBLISHED[name](view)
    if name not in _CHARTS:
        raise unknown_name("chart", name, [*_CHARTS, *_PUBLISHED])
    if view is None or not (view.included.any() or name in ("feasibility", "difference", "fragility")):
        raise MissDiagError("No instance is in this cohort, so there is nothing to draw.")
    for system in options.get("system", ()):
        if system not in view.systems:
            raise unknown_name("system", system, view.systems)
    return _CHARTS[name](view, options)


def profile_stamp(view: View, measure: str = profiles.LOST) -> Stamp:
    return Stamp.measuring(view, measure, figures=f"{size(view)} instances.")


def severities_stamp(view: View) -> Stamp:
    """For what spans all the severities."""
    return Stamp.of(view, severity=", ".join(f"{severity:g}" for severity in view.study.severities))


def curves_stamp(view: View, curves: pd.DataFrame, measure: str) -> Stamp:
    several = "Each is the mean over the draws that a system has there." if view.study.draws.max() > 1 else ""
    systems = tuple(curves["system"].unique())
    return replace(severities_stamp(view), systems=systems, figures=several).in_measure(measure)


def slices_stamp(view: View, systems: Sequence[str]) -> Stamp:
    mean = " The systems are averaged per instance." if len(systems) > 1 else ""
    return Stamp.measuring(view, systems=tuple(systems), figures=GAP_KEY + mean)


def slicing_of(view: View, options: Options) -> slices.Slicing:
    """From the choices `by`, `removal` and `cuts`, which are numbers with spaces between them."""
    if (by := options.get("by", slices.PAPER)) not in (known := slices.dimensions(view.study)):
        raise unknown_name("slice", by, known)
    return slices.Slicing(by, options.get("removal"), tuple(map(float, options.get("cuts", "").split())))


def pair_of(view: View, options: Options) -> Pair:
    """From the choices `first`, `second` and `against`, which is the second's data set."""
    return Pair.of(view, options["first"], options["second"], sibling(view.study, options.get("against")))


def beside_published(view: View | None) -> tuple[pd.DataFrame, Stamp]:
    """The paper's profiles, each followed by those of the view's systems that match it."""
    rows = published.published_profile()
    if view and causes.EXACT in view.study.metrics and published.SEVERITY in view.study.severities:
        view = replace(view, metric=causes.EXACT, severity=published.SEVERITY)
        if pairs := published.counterparts(view.study, view.systems):
            stamp = Stamp.measuring(
                view, dataset=f"{view.study.dataset} beside {PUBLISHED.dataset}", systems=tuple(pairs)
            )
            return published.beside_published(profiles.profile(view), rows, pairs), stamp
    return rows, PUBLISHED


def _heatmap_key(profile: pd.DataFrame, measure: str = profiles.LOST) -> tuple[str, ...]:
    hatching = [glossary.HATCHING] if measure == profiles.LOST and not profile["distinct"].all() else []
    of_all = [glossary.COMPLETE_ALL_KEY] if profiles.leaves_out_instances(profile) else []
    return (*of_all, *hatching, *orphans_key(profile))


def _profiles(view: View, options: Options) -> Chart:
    table = profiles.profile(view, measure := options.get("measure", profiles.LOST))
    draw = partial(heatmap.profile_heatmap, table, view.title, measure)
    return Chart(_PROFILE_TITLES[measure], "profiles", draw, profile_stamp(view, measure), _heatmap_key(table, measure))


def _severity(view: View, options: Options) -> Chart:
    measure = options.get("measure", profiles.LOST)
    if (table := profiles.curves(view, measure).dropna(subset="delta")).empty:
        raise MissDiagError("No system has anything right on the complete graphs, so there is no share to draw.")
    draw = partial(curves.severity_curves, table, view.title, options.get("axis") == "realised", measure=measure)
    stamp = curves_stamp(view, table, measure)
    key = ("Bands are 95% intervals.", *orphans_key(table))
    what = "Δ" if measure == profiles.LOST else glossary.MEASURES[measure].title
    return Chart(f"{what} as more edges go", "severity", draw, stamp, key, len(stamp.systems))


def _slices(view: View, options: Options) -> Chart:
    systems, slicing = options.get("system") or view.under_test, slicing_of(view, options)
    if (table := slices.slice_table(view, slicing, systems)).empty:
        raise MissDiagError("No instance is feasible for all the operators that these slices compare.")
    key = (INTERVALS, *([f"The mean of {len(systems)} systems, taken per instance."] if len(systems) > 1 else []))
    title = f"Δ by slice. {slices.dimensions(view.study)[slicing.by]}"
    return Chart(title, "slices", partial(bars.slice_bars, table, view.title), slices_stamp(view, systems), key)


def _metrics(view: View, _: Options) -> Chart:
    if (both := metric_comparison.both_metrics(view)).empty:
        raise MissDiagError("These systems are not scored under both exact and semantic F1.")
    stamp = Stamp.measuring(view, metric=BOTH_METRICS, systems=tuple(both["system"].unique()))
    key = ("Solid bars are exact F1, and dotted ones semantic F1.", INTERVALS, *orphans_key(both))
    return Chart(f"Δ under {BOTH_METRICS}", "metrics", partial(bars.metric_bars, both), stamp, key, len(stamp.systems))


def _difference(view: View, options: Options) -> Chart:
    if not (pair := pair_of(view, options)).included.any():
        raise MissDiagError("The two have no finished instance of this cohort in common, so there is nothing to draw.")
    if options.get("measure") == profiles.LEFT:
        table, what, verb, figures = comparison.score_differences(pair), view.title, "scores", SCORES_KEY
    else:
        table, what, verb, figures = comparison.delta_differences(pair), f"Δ {view.title}", "loses", DELTAS_KEY
    first, second = pair.names
    draw = partial(bars.difference_bars, table, what, first, second)
    key = (f"Above zero, {first} {verb} more than {second}.", INTERVALS)
    return Chart(f"{first} against {second}", "compare", draw, stamp_of(pair, figures), key)


def _feasibility(view: View, _: Options) -> Chart:
    draw = partial(bars.feasibility_bars, runs.feasibility(view.study, view.severity))
    return Chart("The instances that each operator is feasible for", "runs", draw, Stamp.of(view))


def _published_profiles(view: View | None) -> Chart:
    rows, stamp = beside_published(view)
    draw = partial(heatmap.profile_heatmap, rows, "exact F1")
    return Chart("The published profiles", "published", draw, stamp, _heatmap_key(rows))


def _published_metrics(_: View | None) -> Chart:
    key = ("Solid bars are exact F1, and dotted ones semantic F1.",)
    draw = partial(bars.metric_bars, published.published_metrics())
    return Chart(f"Published Δ under {BOTH_METRICS}", "published", draw, PUBLISHED_METRICS, key)


def _published_slices(_: View | None) -> Chart:
    draw = partial(bars.slice_bars, published.published_slices(), "exact F1 (published)")
    return Chart("The published slices", "published", draw, PUBLISHED_SLICES, ("The mean of the four direct models.",))


_CHARTS = {
    "profiles": _profiles,
    "severity": _severity,
    "slices": _slices,
    **cause_charts.CHARTS,
    **checks.CHARTS,
    **critical.CHARTS,
    "metrics": _metrics,
    "difference": _difference,
    "feasibility": _feasibility,
}
_PUBLISHED = {
    "published_profiles": _published_profiles,
    "published_metrics": _published_metrics,
    "published_slices": _published_slices,
}
