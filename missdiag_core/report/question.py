"""One question in the report, for `question.html.jinja`."""

from typing import Any

from markupsafe import Markup

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.edge_tables import removed_triples
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.figures.embedding import viewer_element
from missdiag_core.figures.viewer import Drawing
from missdiag_core.narrative.culprits import on_culprits
from missdiag_core.narrative.glossary import title_of
from missdiag_core.report import tabulate
from missdiag_core.report.cells import table_part
from missdiag_core.report.story import Pin
from missdiag_core.report.what_if import what_if_part


def question_part(view: View, instance_id: str, operator: str, pin: Pin | None = None) -> dict[str, Any]:
    """A pinned question also gets its system's culprits, and a graph whose edges can be cut."""
    case = Case.of(view, instance_id, pin.draw if pin else 0)
    if operator not in case.conditions:
        raise MissDiagError(f"{instance_id!r} was not run at α = {view.severity:g}.")
    named = str(pin.options.get("system", "")) if pin else ""
    system = named if named in view.study.systems.index else None
    culprits = case.culprits(system, operator)
    drawing = Drawing(case, system, also=culprits.edges if culprits else ())
    removed = removed_triples(case, operator, system)[["head", "relation", "tail"]]
    draw = f", in draw {case.draw} of the draws 0 to {view.most_draws - 1}" if view.most_draws > 1 else ""
    return {
        "question": case.instance.question,
        "scope": f"{view.study.dataset}, {instance_id}: {view.title} at α = {view.severity:g}{draw}.",
        "gold": " | ".join(case.instance.gold.answers),
        "operator": title_of(operator),
        "removed": [" → ".join(row) for row in removed.to_numpy()],
        "system": system,
        "culprits": on_culprits(case, system, operator) if system and culprits else "",
        "viewer": Markup(viewer_element(drawing.data(case.operators), switchable=True)),
        "outcomes": table_part(tabulate.outcomes_table(case, operator)),
        "what_if": pin and what_if_part(case, system, operator, pin),
    }


def pinned_question(view: View, pin: Pin) -> dict[str, Any]:
    return question_part(view, str(pin.options["instance"]), str(pin.options["operator"]), pin)
