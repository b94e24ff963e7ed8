"""How fragile each system is, what its losses come down to, and which facts cost most."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from missdiag_core.protocol.evidence import evidence_edges
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.statistics import Array, estimate_score
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.store import probes
from missdiag_core.wording import joined

FACT, RELATION, FRAGILE = "fact", "relation", "fragile"
NAMES = {FACT: ["head", "relation", "tail"], RELATION: ["relation"]}
_FRAGILITY = ["system", "questions", "right", "fragile", "undecided", "fragility", "ci_low", "ci_high", "note"]
EVIDENCE, BRITTLE, UNALIGNED, UNSETTLED = "evidence_lost", "brittle", "unaligned", "unsettled"
CHANCE, ADDED = "chance", "added"
LOSS_KINDS = {
    EVIDENCE: "a culprit touches a gold node, or lies on a shortest path from a source to one",
    BRITTLE: "no culprit does, so removing side facts was enough",
    ADDED: "a culprit is an edge that the operator added",
    UNALIGNED: "no node matches a gold answer, so no edge can be called evidence",
    UNSETTLED: "the search did not narrow the loss down far enough to tell",
    CHANCE: "asked again, the loss could not be told from the system's own variation",
}
_EDGE_COLUMNS = ["instance_id", "edge", "fact_key", "relation_key", "head", "relation", "tail", "evidence"]


def explained_metrics(view: View) -> dict[str, str]:
    """For each of the view's systems that was explained: under which metric."""
    questions = explanations_of(view.study).questions.drop_duplicates("system")
    metrics = dict(zip(questions["system"], questions["metric"], strict=True))
    return {system: metrics[system] for system in view.systems if system in metrics}


def explained_systems(view: View) -> list[str]:
    """Those of the view that were explained under its metric."""
    return [system for system, metric in explained_metrics(view).items() if metric == view.metric]


def compared_systems(view: View) -> list[str]:
    """Those among which facts can be shared: the explained ones other than controls, unless there are none."""
    return view.without_controls(explained_systems(view))


@remembered
def fragility(view: View) -> pd.DataFrame:
    """One row per explained system. It does not depend on the severity or the cohort.

    Of its explained `questions`, a system gets some at least partly `right`. Of those, one edge alone lowers the score
    of the `fragile` ones, and `fragility` is their share in percent. In the `undecided` ones no such edge was found,
    but not all were tested; with any of those, the share is a lower bound.
    """
    clusters, rows = view.study.instances["cluster"].to_numpy(), []
    for system in explained_systems(view):
        questions = _questions(view, [system])
        right = questions[questions["complete"] > 0]
        broken = right["instance_at"].isin(_breaks(view, [system], FRAGILE)["instance_at"]).to_numpy()
        share = estimate_score(100.0 * broken[None], clusters[right["instance_at"]]).iloc[0]
        undecided = int((~broken & ~right["every_edge"]).sum())
        counts = len(questions), len(right), int(broken.sum()), undecided
        rows.append((system, *counts, share["delta"], share["ci_low"], share["ci_high"], share["note"]))
    return pd.DataFrame(rows, columns=_FRAGILITY)


def partly_tested(view: View, systems: Sequence[str]) -> list[str]:
    """Those of the explained systems that have a graph in which some edge was not tested alone."""
    questions = _questions(view, systems)
    found = set(questions.loc[~questions["every_edge"], "system"].unique())
    return [name for name in systems if name in found]


@remembered
def loss_kinds(view: View) -> pd.DataFrame:
    """For each system, operator and `kind`: how many `losses` the cohort has on draw 0, and how many by `one_edge`."""
    losses = _losses(view, explained_systems(view))
    orders = {"system": view.systems, "operator": view.study.operators, "kind": list(LOSS_KINDS)}
    ordered = losses.astype({name: pd.CategoricalDtype(order) for name, order in orders.items()})
    table = ordered.groupby(list(orders)).agg(losses=("one_edge", "size"), one_edge=("one_edge", "sum"))
    return table.reset_index().astype(dict.fromkeys(orders, "str"))


@remembered
def costs(view: View, subject: str, systems: Sequence[str]) -> pd.DataFrame:
    """The facts or relations whose loss breaks an answer, the costliest first. With several systems: of at least two.

    `points` is what the score over all explained questions falls by if the fact is missing from every graph that has
    it, gains included, as the mean of the systems. For a relation, each question loses only its costliest fact of
    that relation. The other columns count: the `systems` and `questions` that it breaks, the questions in which it was
    `tested`, and the broken ones in which it is `evidence`. `broken` names those systems, and `system`,
    `instance_id` and `edge` say where it costs most.
    """
    key = f"{subject}_key"
    effects = _explained_only(view, systems, _described_effects(view.study))
    worst = effects.drop_duplicates([key, "system", "instance_id"])
    explained = _questions(view, systems)["system"].value_counts()
    share = worst["delta"] / worst["system"].map(explained).astype(float) / len(systems)
    broken = worst[worst["delta"] > 0]

    table = broken.drop_duplicates(key).set_index(key)[[*NAMES[subject], "instance_id", "edge", "system"]]
    whom = broken.drop_duplicates([key, "system"]).astype({"system": object}).groupby(key)["system"]
    table = table.assign(
        points=share.groupby(worst[key]).sum().reindex(table.index),
        systems=whom.size(),
        broken=whom.agg(lambda names: tuple(filter(set(names).__contains__, systems))),
        questions=broken.groupby(key)["instance_id"].nunique(),
        tested=worst.groupby(key)["instance_id"].nunique().reindex(table.index),
        evidence=broken[broken["evidence"]].groupby(key)["instance_id"].nunique().reindex(table.index, fill_value=0),
    )
    table = table[table["systems"] >= min(2, len(systems))].reset_index(names="key")
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))
    # Rounded, so that equal costs summed in another order still tie.
    order = table.assign(points=table["points"].round(9))
    order = order.sort_values(
        ["points", "questions", *NAMES[subject]], ascending=[False, False, *[True] * len(NAMES[subject])]
    )
    return table.loc[order.index].reset_index(drop=True)


def members(view: View, systems: Sequence[str], operator: str, which: str) -> Array:
    """For each instance, whether it is behind a number of this module for any of `systems`.

    `which` is `FRAGILE`, a kind of loss under `operator`, or the key of a fact or a relation.
    """
    systems = [system for system in explained_systems(view) if system in systems]
    if which in LOSS_KINDS:
        losses = _losses(view, systems)
        rows = losses[(losses["operator"] == operator) & (losses["kind"] == which)]
    else:
        rows = _breaks(view, systems, which)
    return view.study.instances["instance_id"].isin(rows["instance_id"]).to_numpy()


def worst_effects(view: View, systems: Sequence[str], which: str) -> Array:
    """For each instance, what the costliest edge costs alone, as the mean of the systems that it was tested for.

    `which` is the key of a fact or a relation, or `FRAGILE` for any edge.
    """
    rows = _effects(view, [system for system in explained_systems(view) if system in systems], which)
    means = rows.groupby(["instance_id", "system"])["delta"].max().groupby("instance_id").mean()
    return means.reindex(view.study.instances["instance_id"]).to_numpy()


def name_of(view: View, key: str) -> str | None:
    """The fact or relation with this key, in labels; None if none was tested."""
    effects = _described_effects(view.study)
    for subject, columns in NAMES.items():
        for labels in effects.loc[effects[f"{subject}_key"] == key, columns].itertuples(index=False):
            return joined(labels)
    return None


def _questions(view: View, systems: Sequence[str]) -> pd.DataFrame:
    return _explained_only(view, systems, explanations_of(view.study).questions)


def _explained_only(view: View, systems: Sequence[str], rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of these systems, less those of a question that a too long prompt has since dropped for one."""
    kept = ~np.isnan(view.study.scores(view.metric).complete) & view.study.systems.index.isin(systems)[:, None]
    return rows[kept[rows["system_at"], rows["instance_at"]]]


def _effects(view: View, systems: Sequence[str], which: str) -> pd.DataFrame:
    """Of the fact or relation with the key `which`; or, for `FRAGILE`, of every edge, which needs no graph."""
    if which == FRAGILE:
        return _explained_only(view, systems, explanations_of(view.study).effects)
    effects = _described_effects(view.study)
    return _explained_only(view, systems, effects[(effects["fact_key"] == which) | (effects["relation_key"] == which)])


def _breaks(view: View, systems: Sequence[str], which: str) -> pd.DataFrame:
    effects = _effects(view, systems, which)
    return effects[effects["delta"] > 0]


def _losses(view: View, systems: Sequence[str]) -> pd.DataFrame:
    """Those at the view's severity and in its cohort."""
    losses = _described_losses(view.study, view.severity, view.metric)
    return losses[losses["system"].isin(systems)].merge(view.included_pairs)


# What was stored, joined with the graphs that it is about. Every frame has `system` and `instance_id`.


class Explanations(NamedTuple):
    """What is known without the graphs. Scores are in points. `system_at` and `instance_at` are places in the study."""

    questions: pd.DataFrame
    """With `metric`, the `complete` score, and whether `every_edge` was tested alone."""
    effects: pd.DataFrame
    """Each `edge` that was tested alone, with its `delta`."""


@remembered
def explanations_of(study: Study) -> Explanations:
    reader, dataset = study.reader, study.dataset
    with reader.together():
        questions, effects = probes.explained(reader, dataset), probes.edge_effects(reader, dataset)
    return Explanations(
        _placed(study, questions.assign(complete=100 * questions["complete"])),
        _placed(study, effects.astype({"instance_id": "str"}).assign(delta=100 * effects["delta"])),
    )


def _placed(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """A running sweep may have added rows since the study was read. Those are left out."""
    systems = study.systems.index.get_indexer(rows["system"])
    instances = pd.Index(study.instances["instance_id"]).get_indexer(rows["instance_id"])
    return rows.assign(system_at=systems, instance_at=instances)[(systems >= 0) & (instances >= 0)]


@remembered
def _described_effects(study: Study) -> pd.DataFrame:
    """The costliest first, with the edge's labels and whether it is `evidence`, if it costs something.

    `fact_key` and `relation_key` go by ids, so that two facts with the same labels stay apart. This is slow for many
    large graphs, since only a graph has its edges' ids. Ask for it last, and only if need be.
    """
    effects = explanations_of(study).effects
    tested = effects.groupby("instance_id").indices
    positions, costly = effects["edge"].to_numpy(), effects["delta"].to_numpy() > 0
    edges, key_of = [], cache(lambda subject: digest(subject)[:12])
    for instance in map(study.reader.instances(study.dataset, list(tested)), tested):
        # Walking a graph takes longer than unpacking it.
        evidence = evidence_edges(instance) if costly[tested[instance.id]].any() else frozenset()
        own = sorted(set(positions[tested[instance.id]].tolist()))
        for edge, fact in zip(own, instance.numbered.at(own), strict=True):
            edges.append((instance.id, edge, key_of(fact), key_of(fact[1]), *instance.triple(fact), edge in evidence))
    described = pd.DataFrame(edges, columns=_EDGE_COLUMNS).astype({"instance_id": "str", "edge": int, "evidence": bool})
    # Each text is repeated for every system, and millions are sorted and grouped faster as numbers.
    effects = effects.merge(described.astype(dict.fromkeys(_EDGE_COLUMNS[2:-1], "category")))
    effects = effects.astype({"system": "category", "instance_id": "category"})
    return effects.sort_values(["delta", "instance_id", "edge"], ascending=[False, True, True])


@remembered
def _described_losses(study: Study, severity: float, metric: str) -> pd.DataFrame:
    """Of draw 0, with `operator`, `kind`, and `one_edge`: whether one edge is verified as the culprit."""
    losses = probes.losses(study.reader, study.dataset, severity, metric)
    searched = np.flatnonzero(losses["verified"].notna())
    lost = losses.iloc[searched].groupby("instance_id").indices
    culprits, verified = losses["culprits"].to_numpy(), losses["verified"].fillna(False).to_numpy(bool)
    kinds, one_edge = [UNSETTLED] * len(losses), [False] * len(losses)
    for instance in map(study.reader.instances(study.dataset, list(lost)), lost):
        evidence = evidence_edges(instance)
        for row in searched[lost[instance.id]]:
            kinds[row] = _kind(instance, culprits[row], evidence, verified[row])
            one_edge[row] = verified[row] and len(culprits[row]) == 1
    return losses.assign(kind=kinds, one_edge=one_edge)


def _kind(instance: Instance, culprits: Sequence[int], evidence: frozenset[int], verified: bool) -> str:
    if not len(culprits):
        return CHANCE
    if max(culprits) >= len(instance.edges):
        return ADDED if verified else UNSETTLED
    if not instance.answer_nodes:
        return UNALIGNED
    if evidence.isdisjoint(culprits):
        # An unverified set suffices too, and no part of it could hold evidence.
        return BRITTLE
    return EVIDENCE if verified else UNSETTLED
