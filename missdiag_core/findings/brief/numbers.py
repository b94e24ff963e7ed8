"""What a brief rests on. It picks from the other findings' numbers, by rules that allow for the picking."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from missdiag_core.answers import Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.checks import Checks, by_draw
from missdiag_core.findings.compare.numbers import delta_differences, share_differences
from missdiag_core.findings.compare.remedies import treated
from missdiag_core.findings.critical import fixes
from missdiag_core.findings.critical import numbers as critical
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import evidence_edges
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import PLACEBO
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.statistics import estimate_change, with_holm
from missdiag_core.stats.view import View
from missdiag_core.wording import DECLINED, LOST, WRONG

SHORT_LETTERS = 60
"""A question up to this long is as good an example as a shorter one, so the order of the user's file decides."""


class Reply(NamedTuple):
    answer: Answer
    score: float
    declined: bool


class Example(NamedTuple):
    """One question of the first draw, with the stored answers."""

    system: str
    instance: Instance
    before: Reply
    after: Reply
    removed: list[Edge]
    added: list[Edge]
    """Both in labels, those that bear most on the answer first."""
    alike: int
    """How many questions lost as much."""


class Protection(NamedTuple):
    systems: list[str]
    questions: int
    """The fewest on which one of them was explained."""
    facts: pd.DataFrame
    """Rows of `costs`. A fact that is no evidence shows a brittle system, and is not worth protecting."""
    is_partial: bool
    """Whether some edges were not tested alone."""


def remedied_system(view: View) -> str | None:
    """The system that a view is all about: where none was chosen, and the others are its remedies or controls."""
    remedies = treated(view.study)
    plain = [name for name in view.under_test if name not in remedies]
    if view.chosen or len(plain) != 1 or len(view.under_test) == 1:
        return None
    return plain[0] if all(remedies.get(name, name) == plain[0] for name in view.under_test) else None


@dataclass(frozen=True)
class Brief:
    view: View
    systems: tuple[str, ...]
    """Those that it is about. Of two, it is the comparison."""
    left_out: tuple[str, ...]
    """The others that were asked for: controls, and those without comparable results."""

    @classmethod
    def of(cls, view: View) -> Self:
        """Controls count only if there is nothing else, or if one is named in a pair."""
        systems, asked = view.under_test, view.asked
        if system := remedied_system(view):
            card = cls(replace(view, chosen=(system,)), (system,), ())
            return replace(card, left_out=tuple(name for name in asked if name not in (system, *card.remedies)))
        if len(two := view.chosen if len(view.chosen) == 2 else systems) == 2:
            # They may have no operator or instance in common.
            with suppress(MissDiagError):
                if len((together := Pair.of(view, *two).together).systems) == 2 and together.included.any():
                    view, systems = together, list(two)
        return cls(view, tuple(systems), tuple(name for name in asked if name not in systems))

    @cached_property
    def views(self) -> dict[str, View]:
        """By operator, for those under which all its systems have results. The view's own come first."""
        found: dict[str, View] = {}
        for view in (each for each in (self.view, *self.view.others) if set(self.systems) <= set(each.systems)):
            for operator, has_any in zip(view.study.operators, view.included.any(0), strict=True):
                if has_any:
                    found.setdefault(operator, view)
        return found

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The profile's rows, by operator and system."""
        return pd.concat({operator: self._cells(operator) for operator in self.views})

    def _cells(self, operator: str, measure: str = LOST) -> pd.DataFrame:
        table = profile(self.views[operator], measure)
        return table[table["operator"] == operator].set_index("system").loc[list(self.systems)]

    def shares(self, part: str) -> pd.DataFrame:
        """By system: a share of the answers `after` its operator, and `before` on the same instances."""
        rows = self._cells(self.operator, part)
        return pd.DataFrame({"after": rows["delta"], "before": rows["complete"]})

    @cached_property
    def wrong_shares(self) -> pd.DataFrame:
        """Operators × systems."""
        return pd.DataFrame({operator: self._cells(operator, WRONG)["delta"] for operator in self.views}).T

    @cached_property
    def losses(self) -> pd.DataFrame:
        """By operator: the mean `complete` score of its systems and their mean Δ, tested. `clear` marks a loss.

        An operator that is tested alone elsewhere is here one of several, and must also pass that correction.
        """
        if len(self.systems) == 1:
            table = self.cells.droplevel("system")
        else:
            means = self.cells.groupby(level=0, sort=False)[["complete", "realised"]].mean()
            table = pd.concat(map(self._mean_loss, self.views)).set_axis(means.index).join(means)
            table = table.assign(distinct=with_holm(table[self._is_own])["distinct"].reindex(table.index).ne(False))
        distinct = table["distinct"] & (self._is_own | with_holm(table)["distinct"])
        return table.assign(distinct=distinct, clear=distinct & (table["delta"] > 0))

    @property
    def _is_own(self) -> pd.Series:
        return pd.Series({operator: view is self.view for operator, view in self.views.items()})

    def _mean_loss(self, operator: str) -> pd.DataFrame:
        view = self.views[operator]
        rows = view.included[:, position := view.study.operators.index(operator)]
        return estimate_change(
            view.delta[view.rows_of(self.systems), :, position].mean(0)[None, rows], view.groups[rows]
        )

    @cached_property
    def operator(self) -> str:
        """The one that it is about: the largest clear loss under the view's own, else under any; else the largest."""
        clear, own = self.losses["clear"], self._is_own
        among = next(each for each in (clear & own, clear, own) if each.any())
        return str(self.losses.loc[among, "delta"].round(9).idxmax())

    @property
    def focus(self) -> View:
        return self.views[self.operator]

    @property
    def loss(self) -> pd.Series:
        return self.losses.loc[self.operator]

    # Two systems

    @property
    def is_pair(self) -> bool:
        return len(self.systems) == 2

    @cached_property
    def _pairs(self) -> list[Pair]:
        first, second = self.systems
        return [Pair.of(view, first, second) for view in {each.key: each for each in self.views.values()}.values()]

    def gaps(self, part: str | None = None) -> pd.DataFrame:
        """The first's score, share or loss minus the second's, by operator and `complete`, corrected over all."""
        differences = delta_differences if part == LOST else partial(share_differences, part=part)
        table = pd.concat(map(differences, self._pairs))
        table = table[table["operator"].isin([COMPLETE, *self.views])].drop_duplicates("operator")
        return with_holm(table.set_index("operator"))

    def gaps_by_draw(self) -> pd.Series:
        """The first's score after the operator minus the second's, in each draw that both have."""
        draws = by_draw(self.focus, list(self.systems)).query("operator == @self.operator")
        left = self.cells.loc[self.operator, "complete"] - draws.pivot(index="draw", columns="system", values="delta")
        return (left[self.systems[0]] - left[self.systems[1]]).dropna().round(9)

    @cached_property
    def remedies(self) -> dict[str, "Brief"]:
        """For a card: each stored remedy for its system that ran under its operator, and the comparison of the two."""
        found = {}
        for remedy, system in treated(self.view.study).items():
            if (system,) == self.systems:
                with suppress(MissDiagError):
                    pair = Pair.of(self.focus, remedy, system).together
                    if len(pair.systems) == 2 and self.operator in (both := Brief(pair, (remedy, system), ())).views:
                        found[remedy] = both
        return found

    # Checks and facts

    @cached_property
    def spread(self) -> pd.DataFrame:
        """`Checks.spread` under its operator. It `holds` for a system whose loss is clear in every draw."""
        if not (checks := Checks(self.focus)).repeated:
            return pd.DataFrame(columns=["holds"])
        rows = self._own_rows(checks.spread)
        return rows.assign(holds=(rows["distinct"] == rows["draws"]) & (rows["lowest"] > 0))

    @cached_property
    def placebo(self) -> pd.DataFrame:
        """`Checks.placebo` under its operator. It `holds` for a system that clearly loses more than to the placebo.

        The placebo changed no answer of one that is `blind`.
        """
        table = Checks(self.focus).placebo
        blind = table.loc[(table["operator"] == PLACEBO) & (table["answers_changed"] == 0), "system"]
        rows = self._own_rows(table).dropna(subset="beyond")
        holds = rows["distinct"] & (rows["beyond"] > 0) if len(rows) else False
        return rows.assign(holds=holds, blind=rows["system"].isin(blind))

    def _own_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["system"].isin(self.systems) & (table["operator"] == self.operator)]

    @cached_property
    def fix_list(self) -> tuple[str, str, fixes.Fixes] | None:
        """Of its systems' lists, the one with the greatest loss behind it, after its system and snapshot."""
        pairs = (pair for pair in fixes.listed_for(self.view) if pair[0] in self.systems)
        lists = [(*pair, fixes.fixes(self.view.study, *pair)) for pair in pairs]
        return max((each for each in lists if len(each[2].table)), key=lambda each: each[2].lost, default=None)

    @cached_property
    def protection(self) -> Protection | None:
        """None unless one of its systems was explained under the view's metric."""
        if not (systems := [name for name in critical.explained_systems(self.view) if name in self.systems]):
            return None
        costs, explained = critical.costs(self.view, critical.FACT, systems), critical.fragility(self.view)
        questions = explained.loc[explained["system"].isin(systems), "questions"].min()
        facts = costs[(costs["evidence"] > 0) & (costs["points"] > 0)]
        return Protection(systems, questions, facts, bool(critical.partly_tested(self.view, systems)))

    @cached_property
    def example(self) -> Example:
        """Of the system with the median loss (of two, the greater): of its largest losses, the first short question."""
        view, operator, study = self.focus, self.operator, self.focus.study
        system = self.cells.loc[operator, "delta"].round(9).sort_values(kind="stable").index[len(self.systems) // 2]
        row, position = view.systems.index(system), study.operators.index(operator)
        losses = np.where(view.included[:, position], view.draw_delta[0, row, :, position].round(9), -np.inf)
        largest = np.flatnonzero(losses == losses.max())
        at = largest[study.instances["question"].iloc[largest].str.len().clip(lower=SHORT_LETTERS).argmin()]
        name, reader = study.instances.at[at, "instance_id"], study.reader
        with reader.together():
            instance = reader.instances(study.dataset, [name])(name)
            version = reader.conditions(study.dataset, instance, view.severity)[operator].version
            answers = reader.answers(study.dataset, name, view.severity)
        silent, score = view.draw_shares(DECLINED), round(view.complete[row, at], 9)
        before = Reply(answers[system, COMPLETE], score, silent.complete[row, at] > 0)
        after = Reply(
            answers[system, operator], round(score - losses[at], 9), silent.perturbed[0, row, at, position] > 0
        )

        graph, evidence, ends = version.extended, evidence_edges(instance), {*instance.answer_nodes, *instance.sources}

        def bearing(edge: int) -> tuple[bool, bool, int]:
            nodes = graph.edges[edge][::2]
            misled = edge >= len(instance.edges) and any(graph.label(node) in after.answer.answers for node in nodes)
            return misled, edge in evidence, len(ends.intersection(nodes))

        removed, added = (
            [graph.triple(graph.edges[edge]) for edge in sorted(edges, key=bearing, reverse=True)]
            for edges in (version.removed, version.given_additions)
        )
        return Example(system, instance, before, after, removed, added, len(largest))
