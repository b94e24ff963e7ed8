"""What `--explain` stored about a data set, joined with the graphs that it is about."""

import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pandas as pd

from missdiag_core.analysis.study import Study
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.routes import evidence_edges
from missdiag_core.store import probes

EVIDENCE, BRITTLE, UNALIGNED, UNSETTLED = "evidence_lost", "brittle", "unaligned", "unsettled"
LOSS_KINDS = {
    EVIDENCE: "a culprit touches a gold node, or lies on a shortest path from a source to one",
    BRITTLE: "no culprit does, so removing side facts was enough",
    UNALIGNED: "no node matches a gold answer, so no edge can be called evidence",
    UNSETTLED: "the search did not narrow the loss down far enough to tell",
}
_EDGE_COLUMNS = ["instance_id", "edge", "fact_key", "relation_key", "head", "relation", "tail", "evidence"]


class Explanations(NamedTuple):
    """Every frame has the columns `system` and `instance_id`. Scores are in points."""

    questions: pd.DataFrame
    """With `metric`, the `complete` score, and whether `every_edge` was tested alone."""
    losses: pd.DataFrame
    """Of draw 0, with `operator`, `severity`, `kind`, and `one_edge`: whether one edge is verified as the culprit."""
    effects: pd.DataFrame
    """Each `edge` that was tested alone, with its `delta`, its labels and whether it is `evidence`.

    `fact_key` and `relation_key` go by ids, so that two facts with the same labels stay apart.
    """


_READ: WeakKeyDictionary[Study, Explanations] = WeakKeyDictionary()
_READING = threading.Lock()


def explanations_of(study: Study) -> Explanations:
    """Read on first use, since every explained graph has to be unpacked."""
    with _READING:
        if study not in _READ:
            _READ[study] = _read(study)
        return _READ[study]


def _read(study: Study) -> Explanations:
    reader, dataset = study.reader, study.dataset
    with reader.together():
        questions, losses = probes.explained(reader, dataset), probes.losses(reader, dataset)
        effects = probes.edge_effects(reader, dataset)
        unpack = reader.instances(dataset, questions["instance_id"].unique().tolist())
    tested, lost = effects.groupby("instance_id").indices, losses.groupby("instance_id").indices
    positions, culprits = effects["edge"].to_numpy(), losses["culprits"].to_numpy()
    searched, verified = losses["verified"].notna().to_numpy(), losses["verified"].fillna(False).to_numpy(bool)

    edges, kinds, one_edge = [], [UNSETTLED] * len(losses), [False] * len(losses)
    for instance in map(unpack, sorted({*tested, *lost})):
        evidence = evidence_edges(instance)
        for edge in sorted(set(positions[tested.get(instance.id, [])].tolist())):
            fact = instance.edges[edge]
            keys = digest(fact)[:12], digest(fact[1])[:12]
            edges.append((instance.id, edge, *keys, *instance.triple(fact), edge in evidence))
        for row in lost.get(instance.id, ()):
            if searched[row]:
                kinds[row] = _kind(instance, not evidence.isdisjoint(culprits[row]), verified[row])
                one_edge[row] = verified[row] and len(culprits[row]) == 1

    described = pd.DataFrame(edges, columns=_EDGE_COLUMNS).astype({"instance_id": "str", "edge": int, "evidence": bool})
    return Explanations(
        questions.assign(complete=100 * questions["complete"]),
        losses.drop(columns=["culprits", "verified"]).assign(kind=kinds, one_edge=one_edge),
        effects.astype({"instance_id": "str"}).assign(delta=100 * effects["delta"]).merge(described),
    )


def _kind(instance: Instance, has_evidence: bool, verified: bool) -> str:
    if not instance.answer_nodes:
        return UNALIGNED
    if not has_evidence:
        # An unverified set suffices too, and no part of it could hold evidence.
        return BRITTLE
    return EVIDENCE if verified else UNSETTLED
