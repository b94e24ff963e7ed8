"""Two systems, of one data set or of two, and the questions on which they can be set side by side."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary, ref

import numpy as np
import pandas as pd

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.descriptions import is_description
from missdiag_core.protocol.text import fold
from missdiag_core.stats.memory import Memory, briefly_remembered, remembered
from missdiag_core.stats.scoring_versions import require_same_scoring
from missdiag_core.stats.statistics import Array
from missdiag_core.stats.study import Operators, ScoreArrays, Study
from missdiag_core.stats.view import View, choose_view, default_severity

_SAMPLED_INSTANCES = 20
_SHAPE = ["answer_count", "support_edges", "hops"]
# The one other data set that each was last compared with, so that a redraw does not read it again.
_LAST_SIBLING: WeakKeyDictionary[Study, Study] = WeakKeyDictionary()


class Matching(NamedTuple):
    """How the instances of two data sets that share an id relate. All but the positions are counts."""

    first: Array
    second: Array
    """The positions of the paired instances in each data set."""
    strangers: int = 0
    """Another question under the same id. These are not paired."""
    reworded: int = 0
    other_gold: int = 0
    other_removals: int = 0
    other_edits: int = 0
    """Of those: with the same complete graph, so that the operator itself differs."""


@dataclass(frozen=True)
class Pair:
    """Each view has one system, so that no third one has a say in the instances."""

    first: View
    second: View

    @classmethod
    def of(cls, view: View, first: str, second: str, other: Study | None = None) -> Self:
        """Two systems under the filters of `view`, and under those of its operators that both were run under.

        If there are none, under others. `second` is of the data set `other`, if that is given.
        """
        sides = (view.study, first), (other or view.study, second)
        if not (sets := _shared_sets(sides)):
            raise MissDiagError(f"{first} and {second} were run under no operator in common, so nothing can be paired.")
        operators = next((each for each in sets if set(each) & set(view.study.operators)), sets[0])
        filters = view.metric, view.severity_in(view.study.under(operators)), view.cohort, operators
        pair = cls(*(choose_view(study, [system], *filters) for study, system in sides))
        if first == second and not pair.across:
            raise MissDiagError(f"{first} would be compared with itself. Name another system, data set or file.")
        require_same_scoring([(each.study, each.chosen) for each in pair.views], view.metric)
        if pair.masked is not None:
            _require_masked_relations(pair.views[pair.masked].study)
        return pair

    @cached_property
    def others(self) -> list["Pair"]:
        """The same two under each other set of operators that both were run under, at this severity."""
        return [pair for pair in self.all_others if pair.first.severity == self.first.severity_in(pair.first.study)]

    @cached_property
    def all_others(self) -> list["Pair"]:
        """As `others`; but a set that lacks this severity is at the nearest that both have."""
        pairs = []
        for operators in _shared_sets([(view.study, view.chosen[0]) for view in self.views]):
            ours, theirs = (view.study.under(operators) for view in self.views)
            if ours is not self.first.study and (both := sorted({*ours.severities} & {*theirs.severities})):
                severity = default_severity(both, self.first.severity_in(ours))
                filters = self.first.metric, severity, self.first.cohort, operators
                pairs.append(Pair(*(choose_view(view.study, view.chosen, *filters) for view in self.views)))
        return pairs

    @property
    def memory(self) -> Memory:
        return self.first.memory

    @property
    def key(self) -> Hashable:
        """For `remembered`."""
        return self.first.key, self.second.key, ref(self.second.study)

    @property
    def views(self) -> tuple[View, View]:
        return self.first, self.second

    @cached_property
    def across(self) -> bool:
        """Whether the two are of different data sets."""
        return len({(view.study.reader.path.resolve(), view.study.dataset) for view in self.views}) > 1

    @cached_property
    def names(self) -> tuple[str, str]:
        """What to call each: the system, and whatever else it takes to tell where it is from."""
        ours, theirs = (view.study for view in self.views)

        def name(view: View) -> str:
            system, path = view.chosen[0], view.study.reader.path
            if ours.dataset != theirs.dataset:
                return f"{system} on {view.study.dataset}"
            file = path.name if ours.reader.path.name != theirs.reader.path.name else path
            return f"{system} in {file}" if self.across else system

        return name(self.first), name(self.second)

    @property
    def masked(self) -> int | None:
        """Which of the two, 0 or 1, has masked names; None if both or neither have."""
        flags = [is_masked(view.study) for view in self.views]
        return flags.index(True) if sum(flags) == 1 else None

    @cached_property
    def matching(self) -> Matching:
        if not self.across:
            return Matching(everyone := np.arange(len(self.first.study.instances)), everyone)
        return _match(self)

    @cached_property
    def shared(self) -> Array:
        """The paired instances that both have finished."""
        return self.first.shared[self.matching.first] & self.second.shared[self.matching.second]

    @cached_property
    def included(self) -> Array:
        """Paired instances × operators: those in the cohorts of both."""
        return self.first.included[self.matching.first] & self.second.included[self.matching.second]

    @cached_property
    def complete(self) -> Array:
        """2 × paired instances, in points."""
        return np.array([_only(view.complete)[positions] for view, positions in self.sides])

    @cached_property
    def delta(self) -> Array:
        """2 × paired instances × operators, in points."""
        return np.array([_only(view.delta)[positions] for view, positions in self.sides])

    def measured(self, part: str | None = None) -> ScoreArrays:
        """As `View.measured`, for the two on the paired instances."""
        both = [[_only(values)[positions] for values in view.measured(part)] for view, positions in self.sides]
        return ScoreArrays(*map(np.array, zip(*both, strict=True)))

    @cached_property
    def groups(self) -> Array:
        """Those of the data set that has fewer, which claim less."""
        return min((view.groups[positions] for view, positions in self.sides), key=lambda each: len(np.unique(each)))

    @property
    def together(self) -> View:
        """A view of the first data set with just the pair's own systems."""
        return self.first if self.across else replace(self.first, chosen=self.first.chosen + self.second.chosen)

    @property
    def sides(self) -> list[tuple[View, Array]]:
        """Each view, with the positions of the paired instances in it."""
        return [(self.first, self.matching.first), (self.second, self.matching.second)]


def _shared_sets(sides: Sequence[tuple[Study, str]]) -> list[Operators]:
    """The sets of operators that two systems, each of its own data set, were both run under."""
    both = []
    for study, system in sides:
        if system not in study.systems.index:
            raise unknown_name("system", system, study.systems.index)
        both.append({(name, study.all_operators[name].has_severity) for each in study.sets_of(system) for name in each})
    return sides[0][0].sets_in({name for name, _ in both[0] & both[1]})


def _only(values: Array) -> Array:
    """A view has no row for a system that has finished nothing."""
    return values[0] if len(values) else np.full(values.shape[1:], np.nan)


def is_masked(study: Study) -> bool:
    return bool(study.protocol.get("mask_names"))


@remembered
def _keeps_real_names(study: Study) -> bool:
    """Format 2 masked the nodes of a GraphRAG export, and left their names in its descriptions."""
    ids = study.instances["instance_id"].tolist()[:_SAMPLED_INSTANCES]
    return study.protocol["mask_names"] is True and any(
        relation not in instance.labels and is_description(relation, head, tail) and fold(head) in fold(relation)
        for instance in map(study.reader.instances(study.dataset, ids), ids)
        for head, relation, tail in map(instance.unmasked_edge, range(len(instance.edges)))
        if head in instance.unmasked.values()
    )


def _require_masked_relations(study: Study) -> None:
    if _keeps_real_names(study):
        raise MissDiagError(
            f"{study.reader.path}: an earlier release left the real names in the descriptions of {study.dataset!r}, so "
            "it shows nothing about memory. Run --mask-names again, under another --name."
        )


def sibling(study: Study, dataset: str | None) -> Study:
    """Another data set of the same file; `study` itself if `dataset` is None or its own."""
    if dataset in (None, study.dataset):
        return study
    if (found := _LAST_SIBLING.get(study)) is None or found.dataset != dataset:
        found = _LAST_SIBLING[study] = Study(study.reader, str(dataset))
    return found


def mask_twin(study: Study) -> str | None:
    """The file's data set that was made from the same files, with masked names if `study` has none, or the reverse."""
    with study.reader.together():
        rows = [study.reader.dataset(name) for name in study.reader.datasets()]
    wanted = study.protocol | {"mask_names": not is_masked(study)}
    twins = [
        row.dataset
        for row in filter(None, rows)
        if (protocol := json.loads(row.protocol)) | {"mask_names": bool(protocol.get("mask_names"))} == wanted
        and json.loads(row.about)["files"] == study.about["files"]
    ]
    usual = f"{study.dataset}-masked", study.dataset.removesuffix("-masked")
    return min(twins, key=lambda name: name not in usual, default=None)


@briefly_remembered
def _match(pair: Pair) -> Matching:
    """An id names the same question if the words are the same, or else the gold answers and the graph's shape.

    Masks change the words and the answers, so there the shape must do.
    """
    first, second = pair.first.study, pair.second.study
    ours, theirs = (_described(study, pair.first.severity) for study in (first, second))
    shared = ours.index.intersection(theirs.index, sort=False)
    ours, theirs = ours.loc[shared], theirs.loc[shared]
    same = (ours == theirs) | (ours.isna() & theirs.isna())
    masks = is_masked(first) or is_masked(second)
    paired = same["question"] | (same[_SHAPE].all(axis=1) & (same["gold"] | masks))
    if paired.sum() <= len(shared) / 2:
        places = " and ".join(f"{study.dataset!r} of {study.reader.path}" for study in (first, second))
        if shared.empty:
            raise MissDiagError(f"{places} share no question id, so nothing can be paired.")
        raise MissDiagError(
            f"{places} share {len(shared):,} of their ids, but {(~paired).sum():,} of those name different "
            f"questions, such as {shared[~paired][0]!r}. They cannot be paired."
        )
    same = same[paired]
    # A graph's key covers its question and its names. Where those differ, the positions removed are all there is.
    by_position = same["removed"] & same["support_edges"] & same["context_edges"]
    alike = by_position.mask(same["question"] & (is_masked(first) == is_masked(second)), same["graphs"])
    unlike = ~alike & ours.loc[paired, "graphs"].notna() & theirs.loc[paired, "graphs"].notna()
    return Matching(
        ours.loc[paired, "position"].to_numpy(),
        theirs.loc[paired, "position"].to_numpy(),
        strangers=(~paired).sum(),
        reworded=0 if masks else (~same["question"]).sum(),
        other_gold=0 if masks else (~same["gold"]).sum(),
        other_removals=unlike.sum(),
        other_edits=(unlike & same["complete"]).sum(),
    )


def _described(study: Study, severity: float) -> pd.DataFrame:
    table = study.instances.set_index("instance_id")[["question", "gold", "context_edges", *_SHAPE]]
    table = table.assign(
        position=np.arange(len(table)),
        hops=table["hops"].to_numpy(float, na_value=np.nan),
        gold=[" | ".join(sorted(gold.split(" | "))) for gold in table["gold"]],
    )
    return table.join(study.queries.marks(severity, study.operators))
