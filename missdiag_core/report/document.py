"""The report: one HTML file with everything inline, for someone who has nothing installed."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from missdiag_core.analysis import critical, metric_comparison, profiles, reactions, retrieval, slices
from missdiag_core.analysis.listing import most_telling
from missdiag_core.analysis.slice_contrasts import contrasts
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.figures import curves, heatmap
from missdiag_core.figures.embedding import viewer_assets
from missdiag_core.narrative import behaviour, findings, notices, provenance, remarks
from missdiag_core.narrative import critical as on_critical
from missdiag_core.narrative.glossary import MEASURES
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.report import checks, tabulate
from missdiag_core.report.cells import table_part
from missdiag_core.report.charts import chart_named, pair_of
from missdiag_core.report.critical import report_tables
from missdiag_core.report.pair_parts import pair_part, usual_pairs
from missdiag_core.report.question import pinned_question, question_part
from missdiag_core.report.story import MOST_PINS, QUESTION, Pin, Story, question_pin

_TELLING = 3


def story_of(view: View, pins: Sequence[str]) -> Story:
    """A story of the questions that `--pin` names."""
    if len(pins) > MOST_PINS:
        raise MissDiagError(f"A report holds at most {MOST_PINS} pins, so that it stays small enough to send.")
    story = Story()
    for text in pins:
        if not (pin := question_pin(view, text)):
            raise MissDiagError(f"{view.study.reader.path}: {view.study.dataset!r} has no instance {text!r} to pin.")
        story.add(pin)
    return story


def write_report(view: View, story: Story | None = None) -> str:
    """The HTML of the report: the `story`'s pins, each under its own filters, and then the full results of `view`."""
    if not view.included.any():
        raise MissDiagError("No instance is in this cohort, so there is nothing to report. Try --cohort feasible.")
    story = story or Story()
    study_named = cache(lambda name: view.study if name == view.study.dataset else Study(view.study.reader, name))
    telling = [] if any(pin.what == QUESTION for pin in story.pins) else most_telling(view, _TELLING)
    parts = _full_results(view) | {
        "title": story.title,
        "story": [_pinned(pin, study_named, view.study.reader.path) for pin in story.pins],
        "telling": [question_part(view, instance_id, operator) for instance_id, operator in telling],
        "libraries": Markup(f"<script>{get_plotlyjs()}</script>{viewer_assets()}"),
    }
    templates = Environment(
        loader=PackageLoader("missdiag_core.report", "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html.jinja").render(parts)


def _full_results(view: View) -> dict[str, Any]:
    profile, both = profiles.profile(view), metric_comparison.both_metrics(view)
    by_slice = slices.slice_table(view, slices.Slicing(), view.under_test)
    return {
        "dataset": view.study.dataset,
        "summary": provenance.summary(view),
        "backbones": provenance.backbones(view),
        "omissions": Stamp.of(view).notes,
        "findings": findings.findings(view, profile),
        "warnings": [*notices.doubts(view), *findings.warnings(view)],
        "operators": findings.operator_meanings(view),
        "how_to_read": {"profile": heatmap.how_to_read(), "curves": curves.how_to_read()},
        "heatmap": _chart("profiles", view),
        "profile_table": table_part(tabulate.profile_table(profile)),
        "afterwards": [_afterwards(view, measure) for measure in (profiles.LEFT, profiles.KEPT)],
        "comparisons": [pair_part(pair) for pair in usual_pairs(view)],
        "check_sections": checks.report_parts(view),
        "check_chart": _chart("checks", view) if checks.has_chart(view) else None,
        "curves": _chart("severity", view),
        "curve_gaps": remarks.gaps_in_curves(view, profiles.curves(view)),
        "slice_chart": _chart("slices", view) if len(by_slice) else None,
        "slice_findings": remarks.on_slices(contrasts(view, slices.Slicing(), view.under_test), view.under_test),
        "slice_table": table_part(tabulate.slices_table(by_slice)) if len(by_slice) else None,
        "metric_table": table_part(tabulate.metrics_table(both)) if len(both) else None,
        "order": remarks.on_operator_order(metric_comparison.operator_order(view, both)) if len(both) else "",
        "unmatched": remarks.without_both_metrics(view, both),
        "causes": _chart("causes", view),
        **_behaviour(view),
        "critical": _critical_facts(view),
        "protocol": provenance.protocol_paragraph(view),
    }


def _behaviour(view: View) -> dict[str, Any]:
    abstention, fates = reactions.abstention(view, slices.TARGETED), retrieval.retrieval(view)
    return {
        "reactions": _chart("reactions", view) if len(abstention) else None,
        "on_reactions": " ".join(behaviour.on_abstention(view, slices.TARGETED, abstention)),
        "retrieval": _chart("retrieval", view) if len(fates) else None,
        "on_retrieval": behaviour.on_retrieval(fates),
    }


def _critical_facts(view: View) -> dict[str, Any] | None:
    if (fragility := critical.fragility(view)).empty:
        return None
    kinds = critical.loss_kinds(view)
    return {
        "findings": on_critical.findings(view, fragility, kinds),
        "gaps": on_critical.gaps(view, fragility),
        "fragility": _chart("fragility", view),
        "losses": _chart("losses", view) if len(kinds) else None,
        "key": [*on_critical.COSTS.values(), on_critical.RANKING_CAVEAT],
        "tables": report_tables(view),
    }


def _afterwards(view: View, measure: str) -> dict[str, Any]:
    profile, words = profiles.profile(view, measure), MEASURES[measure]
    return {
        "title": words.title,
        "meaning": words.meaning,
        "findings": findings.findings(view, profile, measure),
        "table": table_part(tabulate.profile_table(profile, measure), measure),
    }


def _pinned(pin: Pin, study_named: Callable[[str], Study], path: Path) -> dict[str, Any]:
    """A pin that the file no longer has is said to be missing, and keeps its note."""
    shown: dict[str, Any]
    try:
        view = pin.view_in(study_named(pin.dataset))
        if pin.what == QUESTION:
            shown = {"case": pinned_question(view, pin)}
        else:
            shown = {"chart": _chart(pin.what, view, **pin.options)}
        if pin.what == "difference":
            shown["pair"] = pair_part(pair_of(view, pin.options))
    except MissDiagError as error:
        shown = {"missing": notices.without_folders(str(error).removeprefix(f"{path}: "), path)}
    return {"note": pin.note, "case": None, "chart": None, "pair": None, "missing": None} | shown


def _chart(name: str, view: View, **options: Any) -> dict[str, Any]:
    chart = chart_named(name, view, options)
    figures = [htmlsafe_json_dumps(json.loads(figure.to_json(validate=False))) for figure in chart.sheets()]
    return {"title": chart.title, "figures": figures, "key": chart.key, "stamp": chart.stamp.sentences()}
