"""Which graph the address puts on Instance's first screen, and the system's answer on it: stored, or else live."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import streamlit as st

from missdiag_core.answers import OK
from missdiag_core.dashboard import url
from missdiag_core.dashboard.loading import database_path
from missdiag_core.errors import MissDiagError
from missdiag_core.live.messages import Question, WorkerReply
from missdiag_core.live.worker import WORKERS, Job
from missdiag_core.notices import notify
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report.pins import EFFECTS, QUESTION, LiveAnswer, Pin, editing_story, read_story
from missdiag_core.report.question import saved_result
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
    from_pin: bool = False
    """Whether the answer is one that a live system once gave, and that a pin has kept."""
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
        """With a live system's answer to the edit, if the file has none; or else with one that a pin has kept."""
        case, stored = self.case, self.case.answers.get((self.system, WHAT_IF))
        if not self.edited or (stored and stored.status == OK):
            return self
        if self.system not in WORKERS:
            saved = saved_result(case, self.system, _pins())
            return replace(self, case=case.edited(self.edits, self.system, saved), from_pin=True) if saved else self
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
        return Pin.of(QUESTION, case.view, **options, graph=EFFECTS if self.base == COMPLETE else None, **edit)

    def complete_pin(self) -> None:
        """If this what-if is pinned without its live answer, saves that: now, or whenever it comes."""
        pin, pins, identity = self.pin(), _pins() if self.edited else [], self.case.identity_of(self.system)
        if not any(each.key == pin.key and not (each.live and each.live.identity == identity) for each in pins):
            return
        save = partial(_save_answer, database_path(), pin, identity)
        if self.job:
            WORKERS[self.system].tell(self.job.question, pin.key, save)
        elif self.from_pin:
            save(WorkerReply(saved_result(self.case, self.system, pins)))


def _pins() -> list[Pin]:
    # The Report page says what is wrong with them.
    with suppress(MissDiagError):
        return read_story(database_path()).pins
    return []


def _save_answer(db: Path, pin: Pin, identity: str, reply: WorkerReply) -> None:
    """It may run in the worker's thread, after the visitor has left."""
    if not ((result := reply.result) and result.answer.status == OK):
        return
    said = {name: getattr(result.answer, name) for name in ("answers", "text", "reading")}
    try:
        with editing_story(db) as story:
            if (position := story.position(pin)) is not None:
                story.pins[position].live = LiveAnswer(identity=identity, scores=dict(result.scores), **said)
    except MissDiagError as error:
        notify(str(error))
