"""What `--explain` stored about a data set, joined with the graphs that it is about."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.study import Study
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.routes import evidence_edges
from missdiag_core.store import probes

EVIDENCE, BRITTLE, UNALIGNED, UNSETTLED = "evidence_lost", "brittle", "unaligned", "unsettled"
CHANCE = "chance"
LOSS_KINDS = {
    EVIDENCE: "a culprit touches a gold node, or lies on a shortest path from a source to one",
    BRITTLE: "no culprit does, so removing side facts was enough",
    UNALIGNED: "no node matches a gold answer, so no edge can be called evidence",
    UNSETTLED: "the search did not narrow the loss down far enough to tell",
    CHANCE: "asked again, the loss could not be told from the system's own variation",
}
_EDGE_COLUMNS = ["instance_id", "edge", "fact_key", "relation_key", "head", "relation", "tail", "evidence"]


class Explanations(NamedTuple):
    """What is known without the graphs. Every frame has `system` and `instance_id`. Scores are in points."""

    questions: pd.DataFrame
    """With `metric`, the `complete` score, and whether `every_edge` was tested alone."""
    losses: pd.DataFrame
    """Of draw 0, with `operator`, `severity`, `culprits` and `verified`."""
    effects: pd.DataFrame
    """Each `edge` that was tested alone, with its `delta`."""


class Descriptions(NamedTuple):
    """The frames of `Explanations`, with what only the graphs can tell."""

    losses: pd.DataFrame
    """With `kind`, and `one_edge`: whether one edge is verified as the culprit."""
    effects: pd.DataFrame
    """With the edge's labels, and whether it is `evidence`. That is worked out only for edges that cost something.

    `fact_key` and `relation_key` go by ids, so that two facts with the same labels stay apart.
    """


@remembered
def explanations_of(study: Study) -> Explanations:
    reader, dataset = study.reader, study.dataset
    with reader.together():
        questions, losses = probes.explained(reader, dataset), probes.losses(reader, dataset)
        effects = probes.edge_effects(reader, dataset)
    return Explanations(
        questions.assign(complete=100 * questions["complete"]),
        losses,
        effects.astype({"instance_id": "str"}).assign(delta=100 * effects["delta"]),
    )


@remembered
def descriptions_of(study: Study) -> Descriptions:
    """Slow for many large graphs, since only a graph has its edges' ids. Ask for it last, and only if need be."""
    _, losses, effects = explanations_of(study)
    searched = np.flatnonzero(losses["verified"].notna())
    tested, lost = effects.groupby("instance_id").indices, losses.iloc[searched].groupby("instance_id").indices
    positions, costly = effects["edge"].to_numpy(), effects["delta"].to_numpy() > 0
    culprits, verified = losses["culprits"].to_numpy(), losses["verified"].fillna(False).to_numpy(bool)
    ids, key_of = sorted({*tested, *lost}), cache(lambda subject: digest(subject)[:12])

    edges, kinds, one_edge = [], [UNSETTLED] * len(losses), [False] * len(losses)
    for instance in map(study.reader.instances(study.dataset, ids), ids):
        its_tests, its_losses = tested.get(instance.id, []), searched[lost.get(instance.id, [])]
        # Walking a graph takes longer than unpacking it.
        evidence = evidence_edges(instance) if len(its_losses) or costly[its_tests].any() else frozenset()
        for edge in sorted(set(positions[its_tests].tolist())):
            fact = instance.edges[edge]
            edges.append((instance.id, edge, key_of(fact), key_of(fact[1]), *instance.triple(fact), edge in evidence))
        for row in its_losses:
            has_evidence = not evidence.isdisjoint(culprits[row])
            kinds[row] = _kind(instance, has_evidence, verified[row]) if len(culprits[row]) else CHANCE
            one_edge[row] = verified[row] and len(culprits[row]) == 1

    described = pd.DataFrame(edges, columns=_EDGE_COLUMNS).astype({"instance_id": "str", "edge": int, "evidence": bool})
    return Descriptions(losses.assign(kind=kinds, one_edge=one_edge), effects.merge(described))


def _kind(instance: Instance, has_evidence: bool, verified: bool) -> str:
    if not instance.answer_nodes:
        return UNALIGNED
    if not has_evidence:
        # An unverified set suffices too, and no part of it could hold evidence.
        return BRITTLE
    return EVIDENCE if verified else UNSETTLED
