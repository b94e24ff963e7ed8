"""What is said of one question: its answers, the edges that broke them, and each drawing's caption."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

from markupsafe import Markup, escape

from missdiag_core.answers import ABSTAINED, OK, TOO_LONG, UNREADABLE
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES, evidence_edges
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.instance_store import Result
from missdiag_core.viewer.additions import FALSE, OUTDATED
from missdiag_core.viewer.case import WHAT_IF, Case, Explanation, is_prediction_file
from missdiag_core.wording import MISLED, isolated, joined, label_of, listed, points, title_of

_TERM_CHARACTERS, _ANSWER_CHARACTERS, _EDGES_NAMED = 60, 100, 3


# Answers


def in_a_row(names: Sequence[str], longest: int | None = None) -> str:
    """Those that would end beyond `longest` characters are counted."""
    if longest:
        kept = max(1, sum(end <= longest for end in accumulate(len(name) + 3 for name in names)))
        more = [f"and {len(names) - kept:,} more"] * (len(names) > kept)
        names = [*(_clipped(name, longest) for name in names[:kept]), *more]
    return joined(names, " | ")


def answers_of(case: Case, system: str, operator: str, longest: int | None = None) -> str:
    """Empty if there are none."""
    answer = case.answers.get((system, operator))
    return in_a_row(answer.answers, longest) if answer and answer.status == OK else ""


def said_on(case: Case, system: str, operator: str, longest: int | None = _ANSWER_CHARACTERS) -> str:
    """The answers, or in brackets why there are none."""
    return answers_of(case, system, operator, longest) or f"({why_no_answer(case, system, operator)})"


def why_no_answer(case: Case, system: str, operator: str) -> str:
    """For where `answers_of` is empty."""
    if not (answer := case.answers.get((system, operator))):
        if operator == WHAT_IF:
            return "not known"
        condition = case.conditions.get(operator)
        return "infeasible" if condition and not condition.feasible else "not run"
    if answer.status != OK:
        return "prompt too long" if answer.status == TOO_LONG else answer.status.replace("_", " ")
    return f"no answer: {answer.reading}" if answer.text is not None and answer.reading else "no answer"


# Culprits and edits. These are HTML, with all names escaped.


def on_misled(case: Case, system: str, operator: str) -> Markup:
    """Empty unless a wrong name in the answer is a stand-in's."""
    if not (names := case.misled_by(system, operator)):
        return Markup()
    first, *others = names
    more = f", as {'is 1 more name' if len(others) == 1 else f'are {len(others):,} more names'}" if others else ""
    name = isolated(_clipped(first, _TERM_CHARACTERS))
    return Markup("The system was misled: <i>{}</i> is {}{}.").format(name, case.words.node, more)


def on_culprits(case: Case, system: str, operator: str) -> Markup:
    """What was found behind the system's loss under the operator. Empty if there is neither a loss nor a finding."""
    explanation, culprits = case.explanation(system), case.culprits(system, operator)
    if not (explanation and culprits):
        return escape(_why_no_culprits(case, system, operator, explanation) if case.delta(system, operator) > 0 else "")
    edges, (result,) = culprits.edges, case.stored_results(system, [culprits.edges])
    how = "alone" if len(edges) == 1 else "together"
    changes = {"removing": [edge for edge in edges if edge not in case.additions.edits]}
    changes["adding"] = [edge for edge in edges if edge in case.additions.edits]
    first, *rest = (Markup("{} {}").format(verb, named(case, own)) for verb, own in changes.items() if own)
    what = Markup(" and ").join([first[:1].upper() + first[1:], *rest])
    sentences = [Markup("{} {} is enough{}.").format(what, how, _outcome(result))]
    if not culprits.verified:
        sentences.append(escape("Fewer of them may do: the search could not settle that."))
    elif len(edges) > 1:
        spared = "undone" if changes["adding"] else "left in"
        sentences.append(escape(f"With any one of them {spared}, the loss is smaller or gone."))
    if not changes["adding"] and case.instance.answer_nodes and evidence_edges(case.instance).isdisjoint(edges):
        subject = "That edge is not" if len(edges) == 1 else "None of them is"
        sentences.append(escape(f"{subject} at a gold answer or on a shortest path to one, so the loss is brittle."))
    return Markup(" ").join([*sentences, *_on_metric(case, explanation)])


def on_effects(case: Case, system: str) -> Markup:
    """What the edges of the complete graph cost one by one."""
    if not (explanation := case.explanation(system)):
        return escape(
            f"No edge was tested alone for {isolated(system)} on this question. {_how_to_explain(case, system)}"
        )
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


def changes_of(case: Case, base: str) -> dict[str, list[int]]:
    """How the graph `WHAT_IF` differs from that of `base`, which is an operator or `complete`: the edges, by verb."""
    now, before = case.absent(WHAT_IF), case.absent(base)
    gone, back, foreign = now - before, before - now, case.additions.edits
    changes = {"cut": gone - foreign, "restored": back - foreign, "taken out": gone & foreign, "added": back & foreign}
    return {verb: sorted(edges) for verb, edges in changes.items() if edges}


def on_edit(case: Case, base: str, most: int = _EDGES_NAMED) -> Markup:
    """`changes_of` in a sentence. More than `most` edges of a kind are only counted."""
    parts = [Markup("{} {}").format(named(case, edges, most), verb) for verb, edges in changes_of(case, base).items()]
    graph = "The complete graph" if base == COMPLETE else f"The graph under {title_of(base)}"
    return Markup("{}, with {}.").format(graph, Markup(", and ").join(parts))


def named(case: Case, edges: Collection[int], most: int = _EDGES_NAMED) -> Markup:
    """Up to `most` edges as triples, or else how many they are. Either all of them are added ones, or none."""
    words = None if case.additions.edits.isdisjoint(edges) else case.words
    after = f" ({OUTDATED.edge})" * (words == OUTDATED)
    if len(edges) > most:
        return escape(count(len(edges), "false edge" if words == FALSE else "edge") + after)
    before = f"the false edge{'s' * (len(edges) > 1)} " * (words == FALSE)
    triples = (case.graph.triple(case.graph.edges[edge]) for edge in edges)
    texts = (joined(_clipped(term, _TERM_CHARACTERS) for term in triple) for triple in triples)
    return Markup(before + listed((f"<i>{escape(text)}</i>" for text in texts), most) + after)


def _outcome(result: Result | None) -> str:
    if result is None:
        return ""
    if names := result.answer.answers:
        return f": the answer becomes {in_a_row(names, _ANSWER_CHARACTERS).removesuffix('.')}"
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
    if is_prediction_file(case.view.study, system):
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


# Captions, each with a count of whatever the drawing leaves out


def on_removal(case: Case, operator: str, edges: Collection[int], nodes: Collection[str]) -> str:
    """What went, and what that did to the evidence. `edges` and `nodes` are those that are drawn."""
    condition, total = case.conditions[operator], count(len(case.instance.edges), "edge")
    if condition.reason:
        return f"Infeasible: {REASONS.get(condition.reason, condition.reason)}."
    version, unreached = condition.version, case.out_of_reach(operator)
    beyond = f" {len(unreached):,} {'is' if len(unreached) == 1 else 'are'} out of reach." if unreached else ""
    if operator == COMPLETE or (operator == WHAT_IF and not version.edits):
        return f"{total}, before any removal.{beyond}"
    meaning = "no support edge went" if condition.evidence == "added" else EVIDENCE_STATES.get(condition.evidence)
    if orphans := case.orphaned_gold(operator):
        lost = "a gold node lost its" if len(orphans) == 1 else f"{len(orphans):,} gold nodes lost their"
        meaning = f"{lost} last edge{_not_drawn(orphans, nodes)}"
    edited = f"{len(version.removed):,} of {total} removed{_not_drawn(version.removed, edges)}"
    if added := case.added(operator):
        are = "is" if len(added) == 1 else "are"
        phrases = {FALSE: f"{count(len(added), 'false one')} added"}
        phrases[OUTDATED] = f"{len(added):,} added that {are} {OUTDATED.edge}"
        edited += f", and {phrases.get(case.words, f'{len(added):,} added')}{_not_drawn(added, edges)}"
    if reached := case.reached(operator):
        beyond += f" {count(len(reached), 'true edge')} came within reach{_not_drawn(reached, edges)}."
    return f"{edited}.{beyond} {label_of(condition.evidence)}: {meaning}."


def on_marks(case: Case, system: str | None, operator: str, edges: Collection[int]) -> str:
    """The culprits that are not among the drawn `edges`, if any; and what the system read or retrieved."""
    culprits = case.culprits(system, operator)
    hidden = _not_drawn(culprits.edges, edges) if culprits else ""
    sentences = [f"{count(len(culprits.edges), 'culprit')}{hidden}."] if culprits and hidden else []
    read, retrieves = case.edges_read(system, operator), case.retrieves(system, operator)
    did = f"{isolated(system or '')} {'retrieved' if retrieves else 'read'}"
    if case.reads_everything(system, operator):
        which = " that it was given" if case.graph.reach or case.added(operator) else " that was left"
        sentences.append(f"{did} every edge{'' if operator == COMPLETE else which}.")
    elif read or retrieves:
        sentences.append(f"{did} {count(len(read), 'edge')}{_not_drawn(read, edges)}.")
    return " ".join(sentences)


def on_inferred(case: Case, system: str | None, operator: str, drawn: Collection[Edge]) -> str:
    """How many edges the system's rules added, and how many of those had been removed. Empty if they added none."""
    if not (inferred := case.inferred(system, operator)):
        return ""
    sentence = f"{isolated(system or '')} inferred {count(len(inferred), 'edge')}{_not_drawn(inferred, drawn)}"
    if not (recovered := len(case.absent(operator).intersection(inferred.values()))):
        return f"{sentence}."
    share = "" if len(inferred) == 1 else f"{recovered:,} of them "
    return f"{sentence}, {share}{'a removed one' if recovered == 1 else 'removed ones'}."


def on_answer(case: Case, system: str, operator: str) -> str:
    """The system's answer on one graph, with its score."""
    score = points(case.score(system, operator))
    answer = answers_of(case, system, operator, _ANSWER_CHARACTERS) or why_no_answer(case, system, operator)
    misled = MISLED if case.misled_by(system, operator) else ""
    notes = ", ".join(filter(None, [score and f"{case.view.title} {score}", misled]))
    return f"{isolated(system)}: {answer}" + (f" ({notes})" if notes else "")


def _not_drawn(items: Collection[Any], drawn: Collection[Any]) -> str:
    hidden = set(items).difference(drawn)
    return f" ({len(hidden):,} not drawn)" if hidden else ""
