"""Predictions made elsewhere, from the output of `missdiag perturb`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from missdiag_core.answers import FAILED, OK, Answer
from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.datasets.formats.detect import read_records
from missdiag_core.datasets.formats.record import is_blank
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.terms import names_of, text_of
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.text import name_key
from missdiag_core.returned import answer_from, may_be_several, reported_failure, require_answers_alone
from missdiag_core.settings import Settings
from precompute.contract import Lookup, Request

_BLANK = "scored as giving no answer, since the cell is blank (write [] to mean that, or leave the row out)"
_SEVERAL = 'the cell of answers may hold several names: write ["a", "b"] or ["a, b"], or call the column "text"'


class PredictionFile(Lookup[Settings]):
    by_condition = True

    def __init__(self, argument: str, settings: Settings) -> None:
        super().__init__(argument, settings)
        self._predictions: dict[str, Answer] = {}
        self._undivided: set[str] = set()
        """The condition ids whose answers are one text that may hold several."""
        self._remarks: dict[str, list[str]] = {}
        """What the user should know of how rows were read, each with their condition ids."""
        if not (found := read_records(Path(argument).expanduser(), lambda names: "condition_id" in names)):
            raise MissDiagError(f'{argument}: expected rows with a "condition_id", and "answers" or "text".')
        for record in found[1]:
            try:
                if record.problem:
                    raise BadRow(record.problem)
                self._add(record.fields)
            except BadRow as problem:
                raise MissDiagError(f"{argument}, {record.place}: {problem}.") from None

    def _add(self, fields: Mapping[str, Any]) -> None:
        if fields.get("condition_id") is None:
            raise BadRow("the field 'condition_id' is missing")
        identifier, answer = text_of(fields["condition_id"], "condition_id"), _answer_in(fields)
        earlier, cell = self._predictions.get(identifier), fields.get("answers")
        # A row that reports an error gives way to its retry.
        if earlier and answer.status != OK:
            return
        if earlier and earlier.status == OK:
            if (earlier.answers, earlier.text) != (answer.answers, answer.text):
                raise BadRow(f"the condition id {identifier!r} is repeated, with other answers")
            self._remarks.setdefault("repeated, with the same answers", []).append(identifier)
        elif isinstance(cell, str) and unpack(cell) is cell and answer.status == OK and answer.reader_version is None:
            if is_blank(cell):
                self._remarks.setdefault(_BLANK, []).append(identifier)
            elif may_be_several(cell):
                self._undivided.add(identifier)
        self._predictions[identifier] = answer

    def identity(self) -> dict[str, Any]:
        """Empty, so that a file may grow between runs. `check_stored` guards the answers already stored."""
        return {}

    def check_stored(self, condition_ids: Sequence[str], stored: Mapping[str, Answer]) -> None:
        for identifier, answer in stored.items():
            if identifier in self._predictions and not _agree(self._predictions[identifier], answer):
                raise MissDiagError(
                    f"{self.argument}: the answers for {identifier!r} differ from those stored under this name. "
                    "Give the new predictions another name (--system NAME=file:...), or replace the old with --fresh."
                )
        planned, slots = set(condition_ids), {identifier.rpartition("/")[0] for identifier in condition_ids}
        unused = [identifier for identifier in self._predictions if identifier not in planned]
        stale = [each for each in unused if each.rpartition("/")[0] in slots]
        unknown = [each for each in unused if each.rpartition("/")[0] not in slots]
        missing = [each for each in condition_ids if each not in self._predictions and each not in stored]
        findings = self._remarks | {
            "stale (made from another graph or protocol) and not used": stale,
            "unknown to this run and not used": unknown,
            "missing, and so not scored": missing,
        }
        for finding, identifiers in findings.items():
            if identifiers:
                notify(
                    f"{self.argument}: {count(len(identifiers), 'condition id')} {finding}, such as {identifiers[0]!r}."
                )

    def digest_of_answers(self) -> str:
        return digest(sorted((name, each.answers, each.text) for name, each in self._predictions.items()))[:16]

    def look_up(self, request: Request) -> Answer:
        missing = Answer([], status=FAILED, error="missing from the prediction file")
        answer = self._predictions.get(request.condition_id or "", missing)
        if request.condition_id in self._undivided and not _is_one_name(answer.answers[0], request.version.extended):
            return Answer([], status=FAILED, error=_SEVERAL)
        return answer


def _answer_in(fields: Mapping[str, Any]) -> Answer:
    if failure := reported_failure(fields):
        return failure
    names, text = fields.get("answers"), fields.get("text")
    text = None if text is None else text_of(text, "the text")
    if names is None and text is None:
        raise BadRow("the field 'answers' is missing, and so is 'text' (for no answer, write an empty list)")
    # A table with both columns has a blank cell where a row gives only its text.
    if names is None or (is_blank(names) and text):
        return answer_from({**fields, "answers": None})
    if isinstance(items := unpack(names), list):
        require_answers_alone(items)
    return answer_from({**fields, "answers": names_of(names, "the answers"), "text": text or None})


def _is_one_name(cell: str, instance: Instance) -> bool:
    """Whether the question knows the whole cell as a name, as it may "Paris, Texas"."""
    return bool(instance.gold.named_by(cell)) or name_key(cell) in map(name_key, map(instance.label, instance.nodes))


def _agree(given: Answer, stored: Answer) -> bool:
    if given.status != OK:
        return False
    is_reply = given.reader_version is not None
    return given.text == stored.text if is_reply else given.answers == stored.answers
