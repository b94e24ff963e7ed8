"""What `missdiag validate` says about a data set."""

from collections import Counter
from statistics import median

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.protocol.conditions import REASONS, conditions_of
from missdiag_core.protocol.operators import OPERATORS

_LOW_SHARE = 0.8
_ADVICE = {
    "no_sources": "Give each row `sources` (or --column sources=NAME), or word the questions with the nodes' labels.",
    "no_answer_node": (
        "Spell the answers as the graph does, add `aliases`, or raise --hops if the support comes from --kg."
    ),
    "no_candidates": (
        "The sources have no edges apart from those to an answer. Add --background files or raise --context."
    ),
}


def summarise(dataset: Dataset) -> str:
    sizes, context = [], []
    totals: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = {name: Counter() for name in OPERATORS}
    for instance in dataset:
        sizes.append(len(instance.edges) - len(instance.context))
        context.append(len(instance.context))
        infeasible = [each for each in conditions_of(instance, dataset.severities[-1:]) if each.reason]
        for condition in infeasible:
            reasons[condition.operator][str(condition.reason)] += 1
        totals.update(
            common=not infeasible,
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

    lines = [
        f"Data set   {dataset.name}",
        f"Layout     {dataset.about['layout']}",
        f"Questions  {len(dataset):,}, of which {totals['several']:,} have several answers",
        f"Skipped    {dataset.about['skipped']:,} invalid rows",
        f"Support    {min(sizes):,} to {max(sizes):,} edges, median {median(sizes):g}",
        f"Context    {sum(context):,} edges added, to {share(sum(map(bool, context)))} questions",
        f"Sources    {share(totals['with_source'])} questions have one; "
        f"{share(totals['sources_in_graph'], totals['sources'])} sources have an edge",
        f"Answers    {share(totals['with_answer'])} questions have a gold node; "
        f"{share(totals['aligned'], totals['answers'])} gold answers are aligned",
        "",
        "Feasible",
    ]
    advice: dict[str, None] = {}
    for name, why in reasons.items():
        lines.append(f"  {name:<18}{share(len(dataset) - why.total())}")
        lines += [f"      {number:,}: {REASONS[reason]}" for reason, number in why.most_common()]
        if why.total() > (1 - _LOW_SHARE) * len(dataset):
            advice[_ADVICE[why.most_common(1)[0][0]]] = None
    lines.append(f"  {'all (common)':<18}{share(totals['common'])}")
    return "\n".join([*lines, *(["", "Advice"] if advice else []), *(f"  {line}" for line in advice)])
