"""What `missdiag validate` says about a data set."""

from collections import Counter
from collections.abc import Iterable
from statistics import median

from missdiag_core.datasets.load import LoadedData
from missdiag_core.datasets.missing_answers import (
    ABSENT,
    CUT_OFF,
    NOT_NEAR,
    TOO_FAR,
    UNKNOWN,
    MissingAnswers,
    look_alikes,
)
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import conditions_at, places_of
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.protocol.rdf_terms import is_compound, local_name

_LOW_SHARE = 0.8
_SHOWN, _RELATIONS_SHOWN = 3, 5
_LONGEST_TERM = 70
_ADVICE = {
    "no_sources": "Give each question `sources` (or --column sources=NAME), or word it with the nodes' labels.",
    "no_answer_node": "Spell the answers as the graph does, or add `aliases`.",
    "no_row": "An operator's file has rows for only some of the questions. Its figures will rest on those.",
    "no_stand_in": "Few nodes hold the answers' relations. Give a larger graph as --background.",
    "no_candidates": (
        "The sources have no edges apart from those to an answer. Add --background files or raise --context."
    ),
}


def summarise(loaded: LoadedData) -> str:
    dataset, tally = loaded.dataset, loaded.tally
    sizes, context = [], []
    totals: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = {name: Counter() for name in dataset.operators}
    places = places_of(dataset.operators.values(), dataset.severities[-1:], draws=1)
    for instance in dataset:
        sizes.append(len(instance.edges) - len(instance.context))
        context.append(len(instance.context))
        infeasible = [each for each in conditions_at(instance, places, dataset.operators) if each.reason]
        for condition in infeasible:
            reasons[condition.operator][str(condition.reason)] += 1
        totals.update(
            common=not any(each.operator in PAPER_OPERATORS for each in infeasible),
            with_source=bool(instance.sources),
            sources=len(instance.sources),
            sources_in_graph=sum(source in instance.adjacency for source in instance.sources),
            with_answer=bool(instance.answer_nodes),
            answers=len(instance.gold),
            aligned=len({index for node in instance.answer_nodes for index in instance.alignment.answers_at(node)}),
            several=len(instance.gold) > 1,
        )

    def share(part: int, whole: int = len(dataset)) -> str:
        return f"{part:,} of {whole:,} ({part / max(1, whole):.0%})"

    spread = f"{min(sizes):,} to {max(sizes):,} edges, median {median(sizes):g}"
    if min(sizes) == max(sizes):
        spread = f"{count(sizes[0], 'edge')} each"
    lines = [
        f"Data set   {dataset.name}",
        f"Layout     {dataset.about['layout']}",
        *_as_read(loaded),
        f"Questions  {len(dataset):,}, {totals['several']:,} of them with several answers",
        f"Skipped    {dataset.about['skipped']:,} rows",
        f"Support    {spread}",
        f"Context    {sum(context):,} edges added, to {share(sum(map(bool, context)))} questions",
        f"Sources    {share(totals['with_source'])} questions have one; "
        f"{share(totals['sources_in_graph'], totals['sources'])} sources have an edge",
        f"Answers    {share(totals['with_answer'])} questions have a gold node; "
        f"{share(totals['aligned'], totals['answers'])} gold answers are aligned",
        *([f"Reach      {count(steps, 'step')} from a source"] if (steps := dataset.identity.get("reach")) else []),
        *([f"Limits     {tally.cap_report()}"] if tally.capped else []),
        *(f"Snapshot   {each.name} {clause}" for each in dataset.operators.values() for clause in each.summary),
        "",
        "Feasible",
    ]
    advice = dict.fromkeys([*_on_look_alikes(dataset, tally), *_on_missing_answers(tally)])
    for name, why in reasons.items():
        lines.append(f"  {name:<17} {share(len(dataset) - why.total())}")
        lines += [f"      {number:,}: {REASONS[reason]}" for reason, number in why.most_common()]
        if why.total() > (1 - _LOW_SHARE) * len(dataset):
            reason = why.most_common(1)[0][0]
            if not (reason == "no_answer_node" and tally.graph):  # with --kg, the cause is known
                advice[_ADVICE[reason]] = None
    if paper := [name for name in reasons if name in PAPER_OPERATORS]:
        which = "all (common)" if len(paper) == len(reasons) else "paper (common)"
        lines.append(f"  {which:<17} {share(totals['common'])}")
    return "\n".join([*lines, *(["", "Advice"] if advice else []), *(f"  {line}" for line in advice)])


def _as_read(loaded: LoadedData) -> list[str]:
    """The first triples, in which a column read as the wrong part shows at once."""
    file, graph, row = loaded.graph_file, loaded.tally.graph, loaded.first_row
    lines = []
    if graph:
        sizes = f"{count(len(graph.edges), 'triple')} and {count(len(graph.nodes), 'node')}"
        origin = f"in {file.description}" if file else f"fetched from {loaded.dataset.about['kg']}"
        lines.append(f"Graph      {sizes} {origin}")
        if compounds := sum(is_compound(node, graph.labels.get(node, "")) for node in graph.nodes):
            lines.append(f"           {count(compounds, 'nameless compound node')}; passing through one is one hop")
        if not file:
            lines += _commonest_relations(graph)
    whose = "the graph" if file else f"question {row.id!r}"
    lines.append(f"Triples    (head, relation, tail), the first of {whose}")
    edges, labels = (file.edges, file.labels) if file else (row.edges, row.labels)
    for edge in edges[:_SHOWN]:
        lines.append(f"           ({', '.join(_on_one_line(labels.get(term, term)) for term in edge)})")
    return lines


def _commonest_relations(graph: KnowledgeGraph) -> list[str]:
    """Bookkeeping shows among them, under the names that `--skip-relation` takes."""
    sizes = Counter(relation for _, relation, _ in graph.edges)
    uses = Counter(map(local_name, sizes))
    return [
        f"{'' if place else 'Relations':<10} {size / len(graph.edges):4.0%} "
        + _on_one_line(local_name(relation) if uses[local_name(relation)] == 1 else relation)
        for place, (relation, size) in enumerate(sizes.most_common(_RELATIONS_SHOWN))
    ]


def _on_one_line(term: str) -> str:
    text = "".join(mark if mark.isprintable() else " " for mark in term[:_LONGEST_TERM])
    return text + "…" * (len(term) > _LONGEST_TERM)


def _on_missing_answers(tally: MissingAnswers) -> list[str]:
    remedies = {
        CUT_OFF: "cut off by the limits on edges. Raise --max-degree.",
        TOO_FAR: f"in the graph, but not within {count(tally.hops or 0, 'hop')} of a source. Check the sources, or "
        "raise --hops.",
        UNKNOWN: "not in a support that the limits on edges made smaller. Raise --max-degree, or --hops.",
        NOT_NEAR: f"not within {count(tally.hops or 0, 'hop')} of a source under that name. Raise --hops, or give ids.",
        ABSENT: f"not in the graph under that name. {_ADVICE['no_answer_node']}",
    }
    return [
        f"{count(number, 'gold answer')}, such as {tally.examples[cause]!r}, {'is' if number == 1 else 'are'} "
        + remedies[cause]
        for cause, number in tally.missing.most_common()
    ]


def _on_look_alikes(instances: Iterable[Instance], tally: MissingAnswers) -> list[str]:
    """Where no gold node is reached, a path may have broken at a name that is written in two ways."""
    of_whole_graph = None
    groups: Counter[tuple[str, ...]] = Counter()
    questions = 0
    for instance in instances:
        if instance.hops is not None or set(instance.sources) & set(instance.answer_nodes):
            continue
        if tally.graph and of_whole_graph is None:
            of_whole_graph = look_alikes(tally.graph)
        alike = of_whole_graph if tally.graph else look_alikes(KnowledgeGraph(instance.edges, instance.labels))
        if alike and (met := sorted({alike[node] for node in instance.nodes if node in alike})):
            groups.update(met)
            questions += 1
    examples = "; ".join(", ".join(map(repr, labels[:5])) for labels, _ in groups.most_common(_SHOWN))
    advice = (
        f"No answer is reached in {count(questions, 'question')}, likely because names that differ only in case, "
        f"accents or spacing are separate nodes: {examples}. If they are one thing, give them one spelling."
    )
    return [advice] if questions else []
