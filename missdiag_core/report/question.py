"""One question in the report, for `question.html.jinja`."""

from typing import Any

from markupsafe import Markup

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.figures.embedding import viewer_element
from missdiag_core.figures.viewer import Drawing
from missdiag_core.narrative.glossary import title_of
from missdiag_core.report import tabulate
from missdiag_core.report.cells import table_part
from missdiag_core.report.story import Pin


def question_part(view: View, instance_id: str, operator: str, system: str = "") -> dict[str, Any]:
    case = Case.of(view, instance_id)
    if operator not in case.conditions:
        raise MissDiagError(f"{instance_id!r} was not run at α = {view.severity:g}.")
    return {
        "question": case.instance.question,
        "scope": f"{view.study.dataset}, {instance_id}: {view.title} at α = {view.severity:g}.",
        "gold": " | ".join(case.instance.gold.answers),
        "operator": title_of(operator),
        "removed": [" → ".join(row) for row in case.removed_triples(operator)[["head", "relation", "tail"]].to_numpy()],
        "viewer": Markup(viewer_element(Drawing(case, system or None).data(case.operators), switchable=True)),
        "outcomes": table_part(tabulate.outcomes_table(case, operator)),
    }


def pinned_question(view: View, pin: Pin) -> dict[str, Any]:
    return question_part(view, *(str(pin.options.get(name, "")) for name in ("instance", "operator", "system")))
