"""Which graph the address puts on Instance's first screen, and the system's answer on it: stored, or else live."""

from dataclasses import dataclass, replace
from typing import Any, Self

import streamlit as st

from missdiag_core.answers import OK
from missdiag_core.dashboard import url
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Question
from missdiag_core.live.worker import WORKERS, Job
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report.pins import EFFECTS, QUESTION, LiveAnswer, Pin
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.edits import CUT, CUT_OF, NO_EDIT, edit_parameters, read_edit

GRAPHS = {"removal": "After removal", EFFECTS: "Edge effects"}
# A quick system's answer comes with the same redraw as its graph. A slow one's follows.
_PATIENCE_SECONDS = 1.2


@dataclass(frozen=True)
class Shown:
    case: Case
    """It has the graph `WHAT_IF` if there is an edit."""
    system: str
    operator: str
    base: str
    """What an edit starts from: the operator's graph, or `complete`."""
    job: Job | None = None
    """Where the answer is a live system's to give."""
    waiting: bool = False
    problem: str = ""
    """Why the address's edit is not shown."""

    @classmethod
    def of(cls, case: Case, system: str, operator: str) -> Self:
        """What the address asks for. A live system is not asked yet."""
        shown = cls(case, system, operator, COMPLETE if url.read("graph", list(GRAPHS)) == EFFECTS else operator)
        try:
            edits = read_edit(case, url.read_all(CUT), st.query_params.get(CUT_OF))
        except MissDiagError as error:
            return replace(shown, problem=f"{error} The page shows no edit.")
        if edits is None or shown.base not in case.conditions or edits == shown.edits:
            return shown
        return replace(shown, case=case.edited(edits, system, *case.stored_results(system, [edits])))

    def answered(self) -> Self:
        """With a live system's answer to the edit, if the file has none."""
        case, stored = self.case, self.case.answers.get((self.system, WHAT_IF))
        if not self.edited or (stored and stored.status == OK) or self.system not in WORKERS:
            return self
        whose = case.view.study.dataset, self.system, case.identity_of(self.system)
        job = WORKERS[self.system].ask(Question.about(case.conditions[WHAT_IF].version, *whose))
        if not job.done.wait(_PATIENCE_SECONDS):
            return replace(self, job=job, waiting=True)
        return replace(self, case=case.edited(self.edits, self.system, job.reply.result), job=job)

    @property
    def edited(self) -> bool:
        return WHAT_IF in self.case.conditions

    @property
    def graph(self) -> str:
        """The name of the one that is drawn."""
        return WHAT_IF if self.edited else self.base

    @property
    def edits(self) -> frozenset[int]:
        """Its own, from the complete graph."""
        return self.case.edits(self.graph)

    def parameters_for(self, edits: frozenset[int]) -> dict[str, Any]:
        """What the address must hold, for the graph with these edits."""
        return dict(NO_EDIT if edits == self.case.edits(self.base) else edit_parameters(self.case, edits))

    def pin(self) -> Pin:
        """The question as it is shown."""
        case = self.case
        options = {"instance": case.instance.id, "operator": self.operator, "system": self.system}
        options |= {"draw": str(case.draw)} if case.draw else {}
        edit = self.parameters_for(self.edits) if self.edited else {}
        pin = Pin.of(QUESTION, case.view, **options, graph=EFFECTS if self.base == COMPLETE else None, **edit)
        if self.job and not self.waiting and (result := self.job.reply.result) and result.answer.status == OK:
            said = {name: getattr(result.answer, name) for name in ("answers", "text", "reading")}
            pin.live = LiveAnswer(identity=case.identity_of(self.system), scores=dict(result.scores), **said)
        return pin
