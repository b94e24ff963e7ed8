"""The report: one HTML file with everything inline, for someone who has nothing installed."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from missdiag_core.analysis import causes, metric_comparison, profiles, slices
from missdiag_core.analysis.case import Case
from missdiag_core.analysis.listing import most_telling
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.figures import bars, curves, heatmap, style
from missdiag_core.figures.embedding import viewer_assets, viewer_element
from missdiag_core.figures.viewer import Drawing
from missdiag_core.narrative import findings, glossary, notices, provenance, remarks
from missdiag_core.report import tables, tabulate

MOST_PINS = 40
_TELLING = 3


def pin_for(instance_id: str, operator: str, severity: float) -> str:
    return f"{instance_id}/{operator}/{severity}"


def resolve_pin(view: View, pin: str) -> tuple[str, str, float] | None:
    """A pin is `ID/OPERATOR/SEVERITY`, or an instance's id alone. None if the data set lacks it."""
    study, ids = view.study, view.study.instances["instance_id"]
    if (ids == pin).any():
        losses = pd.Series(view.delta[view.rows_of(view.under_test)][:, (ids == pin).to_numpy()].mean((0, 1)))
        return pin, study.operators[int(losses.fillna(-101).argmax())], view.severity
    instance_id, operator, alpha = (["", "", *pin.rsplit("/", 2)])[-3:]
    severity = next((severity for severity in study.severities if str(severity) == alpha), None)
    if severity is None or operator not in study.operators or not (ids == instance_id).any():
        return None
    return instance_id, operator, severity


def write_report(view: View, pins: Sequence[str] = ()) -> str:
    if not view.included.any():
        raise MissDiagError("No instance is in this cohort, so there is nothing to report. Try --cohort feasible.")
    profile, by_cause, both = profiles.profile(view), causes.causes(view), metric_comparison.both_metrics(view)
    by_slice = slices.slice_table(view, slices.Slicing(), view.under_test)
    parts: dict[str, Any] = {
        "dataset": view.study.dataset,
        "summary": provenance.summary(view),
        "backbones": provenance.backbones(view),
        "findings": findings.findings(view, profile),
        "warnings": [*notices.doubts(view), *findings.warnings(view)],
        "operators": findings.operator_meanings(view),
        "how_to_read": {"profile": heatmap.HOW_TO_READ, "curves": curves.HOW_TO_READ, "causes": glossary.CAUSES_CAVEAT},
        "orphans": style.ORPHANS_NOTE if profile["keeps_orphans"].any() else "",
        "heatmap": _chart(heatmap.profile_heatmap(profile, view.title)),
        "outside": _table(tabulate.outside_cohort(profile)) if profile["n_outside"].any() else None,
        "curves": _chart(curves.severity_curves(profiles.curves(view), view.title)),
        "averaged": ", ".join(view.under_test),
        "slice_chart": _chart(bars.slice_bars(by_slice, view.title)) if len(by_slice) else None,
        "slice_table": _table(tabulate.slices_table(by_slice)) if len(by_slice) else None,
        "metric_table": _table(tabulate.metrics_table(both)) if len(both) else None,
        "order": remarks.on_operator_order(metric_comparison.operator_order(both)) if len(both) else "",
        "causes": _chart(bars.cause_bars(by_cause, profile, view.title)),
        "cause_meanings": {
            name: meaning for name, meaning in glossary.CAUSES.items() if name in set(by_cause["cause"])
        },
        "pinned": bool(pins),
        "cases": [_case(view, *chosen) for chosen in _chosen(view, pins)],
        "protocol": provenance.protocol_paragraph(view),
        "libraries": Markup(f"<script>{get_plotlyjs()}</script>{viewer_assets()}"),
    }
    template = (files("missdiag_core.report") / "report.html.jinja").read_text(encoding="utf-8")
    return Environment(autoescape=True, undefined=StrictUndefined).from_string(template).render(parts)


def _chosen(view: View, pins: Sequence[str]) -> list[tuple[str, str, float]]:
    if len(pins) > MOST_PINS:
        raise MissDiagError(
            f"A report holds at most {MOST_PINS} pinned instances, so that it stays small enough to send."
        )
    chosen = []
    for pin in dict.fromkeys(pins):
        if not (resolved := resolve_pin(view, pin)):
            raise MissDiagError(f"{view.study.reader.path}: {view.study.dataset!r} has no instance {pin!r} to pin.")
        chosen.append(resolved)
    return chosen or [(instance_id, operator, view.severity) for instance_id, operator in most_telling(view, _TELLING)]


def _case(view: View, instance_id: str, operator: str, severity: float) -> dict[str, Any]:
    case = Case.of(replace(view, severity=severity), instance_id)
    return {
        "id": instance_id,
        "question": case.instance.question,
        "gold": " | ".join(case.instance.gold.answers),
        "operator": operator,
        "severity": f"{severity:g}",
        "removed": [" → ".join(row) for row in case.removed_triples(operator)[["head", "relation", "tail"]].to_numpy()],
        "viewer": Markup(viewer_element(Drawing(case).data(case.operators), switchable=True)),
        "outcomes": _table(tabulate.outcomes_table(case, operator)),
    }


def _chart(figure: Figure) -> Markup:
    return htmlsafe_json_dumps(json.loads(figure.to_json(validate=False)))


def _table(table: pd.DataFrame) -> dict[str, Any]:
    return {"columns": list(table.columns), "rows": tables.text_rows(table), "right": tables.right_aligned(table)}
