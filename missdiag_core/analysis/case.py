"""One instance at one severity: its graphs, and what each system made of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from missdiag_core.analysis.causes import CAUSES, NO_CAUSE, cause_codes
from missdiag_core.analysis.view import View
from missdiag_core.answers import Answer, Trace
from missdiag_core.protocol.conditions import Condition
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

    def removed_triples(self, operator: str) -> pd.DataFrame:
        instance = self.instance
        rows = [
            (order, *instance.triple(instance.edges[edge]), "context" if edge in instance.context else "support")
            for order, edge in enumerate(self.conditions[operator].removed, start=1)
        ]
        return pd.DataFrame(rows, columns=["order", "head", "relation", "tail", "edge"])

    def outcomes(self, operator: str) -> pd.DataFrame:
        """Each system's complete score, its δ under the operator, and the cause of that."""
        view = self.view
        row = int(np.flatnonzero(view.study.instances["instance_id"] == self.instance.id)[0])
        position = view.study.operators.index(operator)
        columns = {
            "system": view.systems,
            "complete": view.complete[:, row],
            "delta": view.delta[:, row, position],
            "cause": ["" if code == NO_CAUSE else CAUSES[code] for code in cause_codes(view)[:, row, position]],
        }
        return pd.DataFrame(columns)
