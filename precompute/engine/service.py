"""Asking a service with edges hidden or added, and always leaving its index as it was."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import filterfalse
from typing import Any

from missdiag_core.answers import FAILED, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.version import Version
from missdiag_core.returned import answer_from
from missdiag_core.stdout import prints_to_stderr
from precompute.contract import Service
from precompute.engine.awaiting import Deadline
from precompute.engine.guard import checked, described
from precompute.engine.journal import Entry, Journal
from precompute.engine.retrieved import Warn, written
from precompute.engine.stops import Stops, stops_held

_PRESENT = "present must return some of the triples that it is given."


def recover(service: Service[Any]) -> None:
    """Undo the edits that an earlier run left, even if this one will ask nothing. Raises if that fails."""
    journal = Journal.of(service.place)
    for path, entry in journal.abandoned_others():
        notify(
            f"Warning: an earlier run left {entry.counted()} in {entry.place}. If {service.argument} uses the same "
            "index, its answers will be wrong: first run that service again, or "
            f"{entry.counted('put back the {}', 'take out the {}')} and delete {path}."
        )
    if journal.path.exists():
        ServiceRunner(service, lambda _, message: notify(f"{service.argument} {message}")).recover()


class ServiceRunner:
    def __init__(self, service: Service[Any], warn: Warn) -> None:
        self._service, self._warn = service, warn
        self._journal, self._deadline = Journal.of(service.place), Deadline(service.timeout)

    def answer(self, version: Version) -> Answer:
        """The answer while the index has the version's edits. Unless this raises, it is then as it was."""
        with self._journal.turn(self._waiting), prints_to_stderr(), stops_held() as stops:
            if left := self._undo_leftovers():
                raise MissDiagError(
                    f"{self._journal.path}: an earlier run left {left.counted()} in another service of "
                    f"{self._service.place}, which may be on the same index as {self._service.argument}. Run that "
                    "service again under the name and settings in this file, or "
                    f"{left.counted('put back the {}', 'take out the {}')} and delete it."
                )
            began = time.perf_counter()
            answer = replace(self._answer_edited(version, stops), seconds=time.perf_counter() - began)
            with stops.allowed():
                if not self._deadline.all_ended():
                    raise MissDiagError(
                        f"{self._service.argument}: a call is still running long after its time-out, and cannot be "
                        "stopped. Nothing is hidden or added, and finished work is stored; run again to resume."
                    )
        return answer

    def recover(self) -> None:
        """Undo what the journal lists, if that is this service's to do."""
        with self._journal.turn(self._waiting), prints_to_stderr(), stops_held():
            self._undo_leftovers()

    def _answer_edited(self, version: Version, stops: Stops) -> Answer:
        service = self._service
        if version.given_additions and not service.can_add:
            return Answer([], status=FAILED, error="to be given an edge, a service needs both add and present")
        try:
            entry = Entry(service.place, service.origin, self._to_hide(version), self._to_add(version))
        except BaseException as error:
            return checked(error, service)
        if not (steps := _steps(hide=entry.hidden, add=entry.added)):
            return self._ask(version.instance.question, stops)
        self._journal.write(entry)
        under_way = None
        try:
            for under_way, triples in steps.items():
                self._deadline.call(getattr(service, under_way), list(triples))
            under_way = None
            for method, triples in steps.items():
                if fault := self._fault(service, method, triples):
                    raise MissDiagError(f"{service.argument}: after {method}, {fault}.")
            answer = self._ask(version.instance.question, stops)
        except BaseException as error:
            self._undo(service, entry)
            # An edit that was cut short may yet take effect, after its undoing, so the journal stays.
            if under_way and isinstance(error, KeyboardInterrupt):
                raise
            if under_way and _is_timeout(error):
                raise self._unsure(under_way, error, entry) from error
            self._journal.clear()
            return checked(error, service)
        self._undo(service, entry)
        self._journal.clear()
        return answer

    def _ask(self, question: str, stops: Stops) -> Answer:
        result: Any
        try:
            with stops.allowed():
                result = self._deadline.call(_ask_whole, self._service, question)
        except BaseException as error:
            result = error
        return checked(result, self._service)

    def _to_hide(self, version: Version) -> list[Edge]:
        instance, service, name = version.instance, self._service, self._naming(version)
        positions = {
            name(instance.edges[position]): position
            for position in sorted(version.withheld.intersection(range(len(instance.edges))))
        }
        # In labels, a function would still see such a triple too.
        if twins := positions.keys() & map(name, version.edges):
            self._warn(
                "twins",
                f"is not told to hide {written(min(twins))}, since a retained edge has the same labels. If its index "
                "tells them apart, set wants_ids = True on it.",
            )
        triples = [triple for triple in positions if triple not in twins]
        if version.given_additions:
            triples += sorted(set(map(name, version.lacking)).difference(triples, map(name, version.edges)))
        present = self._present(service, triples) if triples else []
        if present is None:
            if any(positions.get(triple) in instance.context for triple in triples):
                self._warn(
                    "context",
                    "is told to hide and restore context edges too. If its index never had them, restore must not "
                    "add them: give it a present(triples) method, or use --context 0.",
                )
            return triples
        if absent := [each for each in set(triples) - set(present) if positions.get(each) not in instance.context]:
            self._warn(
                "absent",
                f"does not have {written(min(absent))}, so removing it changes nothing. Is its index of this graph, "
                "under the same names?",
            )
        return present

    def _to_add(self, version: Version) -> list[Edge]:
        """Never one that the index has: it is true, and the undoing would take it out."""
        name = self._naming(version)
        triples = list(dict.fromkeys(name(version.extended.edges[position]) for position in version.given_additions))
        if (true := self._present(self._service, triples) if triples else []) is None:
            raise MissDiagError(f"{self._service.argument}: {_PRESENT}")
        return list(filterfalse(set(true).__contains__, triples))

    def _naming(self, version: Version) -> Callable[[Edge], Edge]:
        return (lambda edge: edge) if self._service.wants_ids else version.extended.triple

    def _present(self, service: Service[Any], triples: list[Edge]) -> list[Edge] | None:
        found = self._deadline.call(service.present, list(triples))
        if found is None:
            return None
        if not (has := set(map(tuple, found))) <= set(triples):
            raise MissDiagError(f"{service.argument}: {_PRESENT}")
        return [triple for triple in triples if triple in has]

    def _fault(self, service: Service[Any], method: str, triples: list[Edge]) -> str | None:
        """What shows that `method` has not done its work, if anything does."""
        if (present := self._present(service, triples)) is None:
            return None
        verb, wrong = ("has", set(present)) if method == "hide" else ("lacks", set(triples) - set(present))
        return f"its index still {verb} {written(min(wrong))}" if wrong else None

    def _undo(self, service: Service[Any], entry: Entry) -> None:
        steps = _steps(hide=entry.added, restore=entry.hidden)
        failures: dict[str, BaseException] = {}
        for method, triples in steps.items():
            try:
                self._deadline.call(getattr(service, method), list(triples))
            except KeyboardInterrupt as error:
                raise self._unsure(method, error, entry) from error
            except BaseException as error:
                failures[method] = error  # the other step may still work
        # Checked only now, since one step may spoil the other's work.
        for method, triples in steps.items():
            try:
                if method in failures:
                    raise failures[method]
                if not failures and (fault := self._fault(service, method, triples)):
                    raise LookupError(fault)
            except BaseException as error:
                raise self._unsure(method, error, entry) from error

    def _undo_leftovers(self) -> Entry | None:
        """Returns the journal's entry if it is of a service that cannot be reached from this one."""
        if not (entry := self._journal.read()) or not (service := self._service.as_in(entry.origin)):
            return entry
        self._undo(service, entry)
        self._journal.clear()
        notify(f"{service.argument}: {entry.counted('restored {}', 'took out {}')} that an earlier run left behind.")
        return None

    def _unsure(self, method: str, error: BaseException, entry: Entry) -> MissDiagError:
        return MissDiagError(
            f"{self._service.argument}: {method} failed ({described(error, self._service)}), so its index may "
            f"{entry.counted('lack {}', 'hold {}')}, and nothing more is asked. {self._journal.path} lists them, and "
            "the next run puts that right first. If you rebuild the index instead, delete that file."
        )

    def _waiting(self) -> None:
        self._warn("waiting", "is in use by another run. The two take turns.")


def _steps(**calls: list[Edge]) -> dict[str, list[Edge]]:
    """The methods to call, in order, each with its triples. None is called with no triples."""
    return {method: triples for method, triples in calls.items() if triples}


def _ask_whole(service: Service[Any], question: str) -> Any:
    """A generator does its work only as it is read, which must be on time and while the edits hold."""
    result = service.ask(question)
    return answer_from(result) if isinstance(result, Iterator) else result


def _is_timeout(error: BaseException) -> bool:
    """By name, since those of HTTP clients and database drivers share no base class."""
    return any("Timeout" in kind.__name__ for kind in type(error).__mro__)
