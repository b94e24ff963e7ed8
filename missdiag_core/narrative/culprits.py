"""Which facts broke an answer, and what a reader has cut, as sentences. They are HTML, with all names escaped."""

from collections.abc import Collection, Sequence

from markupsafe import Markup, escape

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.analysis.explanation import Explanation
from missdiag_core.answers import ABSTAINED, UNREADABLE
from missdiag_core.narrative.glossary import title_of
from missdiag_core.narrative.wording import listed, points
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.routes import evidence_edges
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.dossier import Result

_TERM_CHARACTERS, _ANSWER_CHARACTERS, _EDGES_NAMED = 60, 100, 3


def on_culprits(case: Case, system: str, operator: str) -> Markup:
    """What was found behind the system's loss under the operator. Empty if there is neither a loss nor a finding."""
    explanation, culprits = case.explanation(system), case.culprits(system, operator)
    if not (explanation and culprits):
        return escape(_why_no_culprits(case, system, operator, explanation) if case.delta(system, operator) > 0 else "")
    edges, (result,) = culprits.edges, case.stored_results(system, [culprits.edges])
    how = "alone" if len(edges) == 1 else "together"
    sentences = [Markup("Removing {} {} is enough{}.").format(named(case, edges), how, _outcome(result))]
    if not culprits.verified:
        sentences.append(escape("Fewer of them may do: the search could not settle that."))
    elif len(edges) > 1:
        sentences.append(escape("With any one of them left in, the loss is smaller or gone."))
    if case.instance.answer_nodes and evidence_edges(case.instance).isdisjoint(edges):
        subject = "That edge is not" if len(edges) == 1 else "None of them is"
        sentences.append(escape(f"{subject} at a gold answer or on a shortest path to one, so the loss is brittle."))
    return Markup(" ").join([*sentences, *_on_metric(case, explanation)])


def on_effects(case: Case, system: str) -> Markup:
    """What the edges of the complete graph cost one by one."""
    if not (explanation := case.explanation(system)):
        return escape(f"No edge was tested alone for {system} on this question. {_how_to_explain(case, system)}")
    effects, edges = explanation.effects, len(case.instance.edges)
    hurting = [edge for edge in explanation.weightiest if effects[edge] > 0]
    helping = len(explanation.weightiest) - len(hurting)
    sentences = [escape(f"Removed alone, no {'edge' if len(effects) == edges else 'tested edge'} lowers the score.")]
    if hurting:
        share = f"{len(hurting):,} of {count(edges, 'edge')}"
        lower = "lowers the score:" if len(hurting) == 1 else "lower the score, and none more than"
        worst = named(case, hurting[:1]), points(effects[hurting[0]])
        sentences = [Markup("Removed alone, {} {} {} (δ {}).").format(share, lower, *worst)]
    if helping:
        sentences.append(escape(f"{count(helping, 'edge')} {'raises' if helping == 1 else 'raise'} it."))
    if untested := edges - len(effects):
        sentences.append(escape(f"{count(untested, 'edge')} went untested."))
    return Markup(" ").join([*sentences, *_on_metric(case, explanation)])


def on_edit(case: Case, base: str) -> Markup:
    """How the graph `WHAT_IF` differs from that of `base`, which is an operator or `complete`."""
    now, before = set(case.conditions[WHAT_IF].removed), set(case.conditions[base].removed)
    changes = {"cut": sorted(now - before), "restored": sorted(before - now)}
    parts = [Markup("{} {}").format(named(case, edges), verb) for verb, edges in changes.items() if edges]
    graph = "The complete graph" if base == COMPLETE else f"The graph under {title_of(base)}"
    return Markup("{}, with {}.").format(graph, Markup(", and ").join(parts))


def named(case: Case, edges: Collection[int]) -> Markup:
    """A few edges as triples, or else how many they are."""
    if len(edges) > _EDGES_NAMED:
        return escape(count(len(edges), "edge"))
    triples = (case.instance.triple(case.instance.edges[edge]) for edge in edges)
    texts = (" → ".join(_clipped(term, _TERM_CHARACTERS) for term in triple) for triple in triples)
    return Markup(listed(f"<i>{escape(text)}</i>" for text in texts))


def _outcome(result: Result | None) -> str:
    if result is None:
        return ""
    if names := result.answer.answers:
        return f": the answer becomes {_clipped(' | '.join(names), _ANSWER_CHARACTERS).removesuffix('.')}"
    # An empty list from a function counts as abstaining, but nothing was said.
    reading = result.answer.reading if result.answer.text else None
    endings = {ABSTAINED: "the system then declines to answer", UNREADABLE: "no answer can be read from the reply"}
    return f": {endings.get(reading or '', 'the system then gives no answer')}"


def _why_no_culprits(case: Case, system: str, operator: str, explanation: Explanation | None) -> str:
    if case.draw:
        return "Culprits are searched for in the first draw only."
    if explanation and explanation.metric != case.view.metric:
        return (
            f"Culprits were searched for under {metric_title(explanation)} only, and none is stored for this removal."
        )
    if explanation and (operator, case.view.severity) in explanation.unconfirmed:
        return "No edge is blamed: asked again, this loss could not be told from the system's own variation."
    return f"Which edge caused this loss is untested. {_how_to_explain(case, system)}"


def _how_to_explain(case: Case, system: str) -> str:
    if case.view.study.systems.at[system, "kind"] == "file":
        return "A prediction file has no answers for other graphs."
    return "To find out, repeat the run with --explain."


def _on_metric(case: Case, explanation: Explanation) -> Sequence[str]:
    if explanation.metric == case.view.metric:
        return []
    return [f"This was tested under {metric_title(explanation)}, and need not hold under {case.view.title}."]


def metric_title(explanation: Explanation) -> str:
    """What people call the metric under which it holds."""
    return METRICS[explanation.metric].title if explanation.metric in METRICS else explanation.metric


def _clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
