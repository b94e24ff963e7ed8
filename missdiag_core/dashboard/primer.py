"""One small graph of the data under the four removals, so that a newcomer gets the idea before the numbers."""

from typing import Any

import numpy as np

from missdiag_core.dashboard.components import load_viewer, show_viewer
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View, default_severity
from missdiag_core.viewer.case import Case
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.wording import shorten

_FEWEST_EDGES, _BEST_EDGES, _MOST_EDGES = 3, 5, 9
_CANDIDATES = 16
_CAPTIONS = {
    "random": "Any edges, by chance",
    "source_context": "Edges at a ◆ source, not the answer",
    "relation": "Edges of the commonest relations",
    "answer_adjacent": "Edges nearest the ★ answer",
}


def show_primer(view: View) -> None:
    """Draws it, the same under all filters. Nothing is drawn if the data set has no graph small enough."""
    if data := primer_data(view.study, view.study.label) if view.study.is_paper else None:
        load_viewer()
        show_viewer(data, "primer")


@remembered
def primer_data(study: Study, _operators: str = "") -> dict[str, Any] | None:
    """What the viewer draws; None if no small graph loses an edge under every operator.

    The last argument only keeps the results for two sets of operators apart.
    """
    view = View(study, (), study.metrics[0], default_severity(study.severities))
    edges = (study.instances["support_edges"] + study.instances["context_edges"]).to_numpy()
    loses_edges = (view.removals.support + view.removals.context > 0).all(1)
    small = np.flatnonzero(loses_edges & (edges >= _FEWEST_EDGES) & (edges <= _MOST_EDGES))
    if not len(small):
        return None
    nearest = small[np.argsort(abs(edges[small] - _BEST_EDGES), kind="stable")[:_CANDIDATES]]
    ids = study.instances["instance_id"].iloc[nearest].tolist()
    with study.reader.together():
        instance_of = study.reader.instances(study.dataset, ids)
        cases = [
            Case(view, instance, {name: stored[name] for name in study.operators}, {})
            for instance in map(instance_of, ids)
            for stored in [study.reader.conditions(study.dataset, instance, view.severity)]
        ]
    case = min(cases, key=_unclearness)
    data = Drawing(case).data(case.operators)
    for panel in data["panels"]:
        panel["summary"] = _CAPTIONS.get(panel["operator"], "")
        # In so small a panel, the order of removal would only take room.
        for edge in panel["edges"]:
            edge["removed"] = bool(edge["removed"])
    example = f"One question at α = {view.severity:g}: {shorten(case.instance.question, 140)}"
    return data | {"compact": True, "note": example, "highest_number": None}


def _unclearness(case: Case) -> tuple[int, bool, int]:
    """Best is a graph where the operators remove different edges, the answer has several, and there is little text."""
    instance = case.instance
    removals = {case.edits(name) for name in case.operators}
    terms = [*instance.nodes, *(relation for _, relation, _ in instance.edges)]
    at_answers = sum(len(instance.adjacency.get(node, ())) for node in instance.answer_nodes)
    return -len(removals), at_answers < 2, sum(len(instance.label(term)) + 6 for term in terms)
