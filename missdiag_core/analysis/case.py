"""One instance at one severity: its graphs, and what each system made of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from missdiag_core.analysis.causes import CAUSES, NO_CAUSE, cause_codes
from missdiag_core.analysis.view import View
from missdiag_core.answers import Answer, Trace
from missdiag_core.protocol.conditions import COMPLETE, Condition
from missdiag_core.protocol.instance import Instance


@dataclass(frozen=True)
class Case:
    view: View
    instance: Instance
    conditions: dict[str, Condition]
    answers: dict[tuple[str, str], Answer]

    @classmethod
    def of(cls, view: View, instance_id: str) -> Self:
        reader, place = view.study.reader, (view.study.dataset, instance_id, view.severity)
        with reader.together():
            instance = reader.instances(view.study.dataset, [instance_id])(instance_id)
            return cls(view, instance, reader.conditions(*place), reader.answers(*place))

    @property
    def operators(self) -> list[str]:
        return [name for name in self.view.study.operators if name in self.conditions]

    def at_every_severity(self) -> list["Case"]:
        """This instance at each of the data set's severities, in their order."""
        study = self.view.study

        def at(severity: float) -> Case:
            place = study.dataset, self.instance.id, severity
            view = replace(self.view, severity=severity)
            return Case(view, self.instance, study.reader.conditions(*place), study.reader.answers(*place))

        with study.reader.together():
            return [self if severity == self.view.severity else at(severity) for severity in study.severities]

    def score(self, system: str, operator: str) -> float:
        """In points, for any system of the data set, also one that the view leaves out. NaN where there is none."""
        study = self.view.study
        scores, row = study.scores(self.view.metric), study.systems.index.get_loc(system)
        if operator == COMPLETE:
            return 100 * float(scores.complete[row, self._row])
        at = study.severities.index(self.view.severity)
        return 100 * float(scores.perturbed[at, row, self._row, study.operators.index(operator)])

    def delta(self, system: str, operator: str) -> float:
        """δ in points, computed as `View.delta` is, so that the two round alike."""
        study = self.view.study
        scores, row = study.scores(self.view.metric), study.systems.index.get_loc(system)
        place = study.severities.index(self.view.severity), row, self._row, study.operators.index(operator)
        return 100 * float(scores.complete[row, self._row] - scores.perturbed[place])

    def orphaned_gold(self, operator: str) -> list[str]:
        """The gold nodes that had edges, and lost them all."""
        removed, adjacency = set(self.conditions[operator].removed), self.instance.adjacency
        with_edges = (node for node in self.instance.answer_nodes if node in adjacency)
        return [node for node in with_edges if all(edge in removed for _, edge in adjacency[node])]

    def trace(self, system: str | None, operator: str) -> Trace | None:
        answer = self.answers.get((system or "", operator))
        return answer.trace if answer else None

    def edges_read(self, system: str | None, operator: str) -> set[int]:
        """Positions in the instance's edges. A trace counts among the retained edges, since it knows no others."""
        if not (trace := self.trace(system, operator)):
            return set()
        removed = set(self.conditions[operator].removed)
        retained = [position for position in range(len(self.instance.edges)) if position not in removed]
        return {retained[shown] for step in trace.steps for shown in step.shown}

    def reads_everything(self, system: str | None, operator: str) -> bool:
        """Whether the system was shown all the retained edges, and there were any."""
        trace = self.trace(system, operator)
        shown = {edge for step in trace.steps for edge in step.shown} if trace else set()
        return 0 < len(shown) == len(self.instance.edges) - len(self.conditions[operator].removed)

    def removed_triples(self, operator: str) -> pd.DataFrame:
        instance = self.instance
        rows = [
            (order, *instance.triple(instance.edges[edge]), "context" if edge in instance.context else "support")
            for order, edge in enumerate(self.conditions[operator].removed, start=1)
        ]
        return pd.DataFrame(rows, columns=["order", "head", "relation", "tail", "edge"])

    def outcomes(self, operator: str) -> pd.DataFrame:
        """Each system's complete score, its δ under the operator, and the cause of that."""
        view, row = self.view, self._row
        position = view.study.operators.index(operator)
        columns = {
            "system": view.systems,
            "complete": view.complete[:, row],
            "delta": view.delta[:, row, position],
            "cause": ["" if code == NO_CAUSE else CAUSES[code] for code in cause_codes(view)[:, row, position]],
        }
        return pd.DataFrame(columns)

    @cached_property
    def _row(self) -> int:
        return int(np.flatnonzero(self.view.study.instances["instance_id"] == self.instance.id)[0])
