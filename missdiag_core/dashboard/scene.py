"""Which graph the address puts on Instance's first screen, and the system's answer on it: stored, or else live."""

from dataclasses import dataclass, replace
from typing import Any, Self

import streamlit as st

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.analysis.edits import CUT, CUT_OF, NO_EDIT, edit_parameters, read_edit
from missdiag_core.answers import OK
from missdiag_core.dashboard import url
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Question
from missdiag_core.live.worker import WORKERS, Ticket
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report.story import EFFECTS, QUESTION, LiveAnswer, Pin

GRAPHS = {"removal": "After removal", EFFECTS: "Edge effects"}
# A quick system's answer comes with the same redraw as its graph. A slow one's follows.
_PATIENCE_SECONDS = 1.2


@dataclass(frozen=True)
class Scene:
    case: Case
    """It has the graph `WHAT_IF` if there is an edit."""
    system: str
    operator: str
    base: str
    """What an edit starts from: the operator's graph, or `complete`."""
    ticket: Ticket | None = None
    """Where the answer is a live system's to give."""
    waiting: bool = False
    problem: str = ""
    """Why the address's edit is not shown."""

    @classmethod
    def of(cls, case: Case, system: str, operator: str) -> Self:
        """The scene of the address. A live system is not asked yet."""
        scene = cls(case, system, operator, COMPLETE if url.read("graph", list(GRAPHS)) == EFFECTS else operator)
        try:
            removed = read_edit(case.instance, url.read_all(CUT), st.query_params.get(CUT_OF))
        except MissDiagError as error:
            return replace(scene, problem=f"{error} The page shows no edit.")
        if removed is None or scene.base not in case.conditions or removed == scene.removed:
            return scene
        return replace(scene, case=case.edited(removed, system, *case.stored_results(system, [removed])))

    def answered(self) -> Self:
        """With a live system's answer to the edit, if the file has none."""
        case, stored = self.case, self.case.answers.get((self.system, WHAT_IF))
        if not self.edited or (stored and stored.status == OK) or self.system not in WORKERS:
            return self
        graph = case.conditions[WHAT_IF]
        place = case.view.study.dataset, self.system, case.instance.id
        ticket = WORKERS[self.system].ask(
            Question(*place, graph.removed, graph.graph_key, case.identity_of(self.system))
        )
        if not ticket.done.wait(_PATIENCE_SECONDS):
            return replace(self, ticket=ticket, waiting=True)
        return replace(self, case=case.edited(graph.removed, self.system, ticket.reply.result), ticket=ticket)

    @property
    def edited(self) -> bool:
        return WHAT_IF in self.case.conditions

    @property
    def graph(self) -> str:
        """The name of the one that is drawn."""
        return WHAT_IF if self.edited else self.base

    @property
    def removed(self) -> frozenset[int]:
        """The edges that it lacks."""
        return frozenset(self.case.conditions[self.graph].removed)

    def parameters_for(self, removed: frozenset[int]) -> dict[str, Any]:
        """What the address must hold, for the graph without the edges `removed`."""
        is_base = removed == frozenset(self.case.conditions[self.base].removed)
        return dict(NO_EDIT if is_base else edit_parameters(self.case.instance, removed))

    def pin(self) -> Pin:
        """The question as it is shown."""
        case = self.case
        options = {"instance": case.instance.id, "operator": self.operator, "system": self.system}
        options |= {"draw": str(case.draw)} if case.draw else {}
        edit = self.parameters_for(self.removed) if self.edited else {}
        pin = Pin.of(QUESTION, case.view, **options, graph=EFFECTS if self.base == COMPLETE else None, **edit)
        if self.ticket and not self.waiting and (result := self.ticket.reply.result) and result.answer.status == OK:
            said = {name: getattr(result.answer, name) for name in ("answers", "text", "reading")}
            pin.live = LiveAnswer(identity=case.identity_of(self.system), scores=dict(result.scores), **said)
        return pin
