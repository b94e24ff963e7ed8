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
    cluster_of = view.study.instances.set_index("instance_id")["cluster"]
    rows = []
    for system in explained_systems(view):
        questions = _questions(view, [system])
        right = questions[questions["complete"] > 0]
        broken = right["instance_id"].isin(_breaks(view, [system], FRAGILE)["instance_id"]).to_numpy()
        share = estimate_score(100.0 * broken[None], cluster_of[right["instance_id"]].to_numpy()).iloc[0]
        undecided = int((~broken & ~right["every_edge"]).sum())
        counts = len(questions), len(right), int(broken.sum()), undecided
        rows.append((system, *counts, share["delta"], share["ci_low"], share["ci_high"], share["note"]))
    return pd.DataFrame(rows, columns=_FRAGILITY)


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
    effects = _explained_only(view, systems, descriptions_of(view.study).effects)
    effects = effects.sort_values(["delta", "instance_id", "edge"], ascending=[False, True, True])
    worst = effects.drop_duplicates([key, "system", "instance_id"])
    explained = _questions(view, systems)["system"].value_counts()
    share = worst["delta"] / worst["system"].map(explained) / len(systems)
    broken = worst[worst["delta"] > 0]

    table = broken.drop_duplicates(key).set_index(key)[[*NAMES[subject], "instance_id", "edge", "system"]]
    table = table.assign(
        points=share.groupby(worst[key]).sum().reindex(table.index),
        systems=broken.groupby(key)["system"].nunique(),
        broken=broken.groupby(key)["system"].agg(lambda names: tuple(filter(set(names).__contains__, systems))),
        questions=broken.groupby(key)["instance_id"].nunique(),
        tested=worst.groupby(key)["instance_id"].nunique().reindex(table.index),
        evidence=broken[broken["evidence"]].groupby(key)["instance_id"].nunique().reindex(table.index, fill_value=0),
    )
    table = table[table["systems"] >= min(2, len(systems))].reset_index(names="key")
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
    effects = descriptions_of(view.study).effects
    for subject, columns in NAMES.items():
        for labels in effects.loc[effects[f"{subject}_key"] == key, columns].itertuples(index=False):
            return joined(labels)
    return None


def _questions(view: View, systems: Sequence[str]) -> pd.DataFrame:
    """The explained questions of these systems, less any that a too long prompt has since dropped for one."""
    study = view.study
    questions = explanations_of(study).questions
    questions = questions[
        questions["system"].isin(systems) & questions["instance_id"].isin(study.instances["instance_id"])
    ]
    rows = study.systems.index.get_indexer(questions["system"])
    columns = pd.Index(study.instances["instance_id"]).get_indexer(questions["instance_id"])
    return questions[~np.isnan(study.scores(view.metric).complete[rows, columns])]


def _explained_only(view: View, systems: Sequence[str], effects: pd.DataFrame) -> pd.DataFrame:
    return effects.merge(_questions(view, systems)[["system", "instance_id"]])


def _effects(view: View, systems: Sequence[str], which: str) -> pd.DataFrame:
    """Of the fact or relation with the key `which`; or, for `FRAGILE`, of every edge, which needs no graph."""
    if which == FRAGILE:
        return _explained_only(view, systems, explanations_of(view.study).effects)
    effects = descriptions_of(view.study).effects
    return _explained_only(view, systems, effects[(effects["fact_key"] == which) | (effects["relation_key"] == which)])


def _breaks(view: View, systems: Sequence[str], which: str) -> pd.DataFrame:
    effects = _effects(view, systems, which)
    return effects[effects["delta"] > 0]


def _losses(view: View, systems: Sequence[str]) -> pd.DataFrame:
    """Those at the view's severity and in its cohort."""
    losses = descriptions_of(view.study).losses
    return losses[losses["system"].isin(systems) & (losses["severity"] == view.severity)].merge(view.included_pairs)


# What was stored, joined with the graphs that it is about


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
            kinds[row] = _kind(instance, culprits[row], evidence, verified[row])
            one_edge[row] = verified[row] and len(culprits[row]) == 1

    described = pd.DataFrame(edges, columns=_EDGE_COLUMNS).astype({"instance_id": "str", "edge": int, "evidence": bool})
    return Descriptions(losses.assign(kind=kinds, one_edge=one_edge), effects.merge(described))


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
