"""Asking a service with edges hidden, and always giving them back."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from missdiag_core.answers import FAILED, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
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


def recover(service: Service[Any]) -> None:
    """Restore what an earlier run left hidden, even if this one will ask nothing. Raises if `restore` fails."""
    journal = Journal.of(service.place)
    for path, entry in journal.abandoned_others():
        notify(
            f"Warning: an earlier run left {count(len(entry.triples), 'triple')} of {entry.place} hidden. If "
            f"{service.argument} uses the same index, its answers will be wrong: first run that service again, or "
            f"put the triples back and delete {path}."
        )
    if journal.path.exists():
        ServiceRunner(service, lambda _, message: notify(f"{service.argument} {message}")).recover()


class ServiceRunner:
    def __init__(self, service: Service[Any], warn: Warn) -> None:
        self._service, self._warn = service, warn
        self._journal, self._deadline = Journal.of(service.place), Deadline(service.timeout)

    def answer(self, version: Version) -> Answer:
        """The answer while the withheld edges are hidden. Unless this raises, the index is whole again."""
        with self._journal.turn(self._waiting), prints_to_stderr(), stops_held() as stops:
            if not self._restore_leftovers():
                raise MissDiagError(
                    f"{self._journal.path}: lists triples that an earlier run left hidden in another service of "
                    f"{self._service.place}, which may be on the same index as {self._service.argument}. Run that "
                    "service again under the name and settings in this file, or put them back and delete it."
                )
            began = time.perf_counter()
            answer = replace(self._answer_hidden(version, stops), seconds=time.perf_counter() - began)
            with stops.allowed():
                if not self._deadline.all_ended():
                    raise MissDiagError(
                        f"{self._service.argument}: a call is still running long after its time-out, and cannot be "
                        "stopped. Nothing is hidden, and finished work is stored; run again to resume."
                    )
        return answer

    def recover(self) -> None:
        """Restore what the journal lists, if that is this service's to do."""
        with self._journal.turn(self._waiting), prints_to_stderr(), stops_held():
            self._restore_leftovers()

    def _answer_hidden(self, version: Version, stops: Stops) -> Answer:
        service = self._service
        if version.given_additions:
            return Answer([], status=FAILED, error="an edge cannot be added to a service's own index")
        try:
            triples = self._to_hide(version)
        except BaseException as error:
            return checked(error, service)
        if not triples:
            return self._ask(version.instance.question, stops)
        self._journal.write(Entry(service.place, service.origin, triples))
        hiding = True
        try:
            self._deadline.call(service.hide, list(triples))
            hiding = False
            if left := self._present(service, triples):
                raise MissDiagError(f"{service.argument}: after hide, its index still has {written(left[0])}.")
            answer = self._ask(version.instance.question, stops)
        except BaseException as error:
            self._restore(service, triples)
            # A `hide` that was cut short may yet take effect, after the restore, so the journal stays.
            if hiding and isinstance(error, KeyboardInterrupt):
                raise
            if hiding and _is_timeout(error):
                raise self._unsure("hide", error, triples) from error
            self._journal.clear()
            return checked(error, service)
        self._restore(service, triples)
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
        instance, service = version.instance, self._service
        name: Callable[[Edge], Edge] = (lambda edge: edge) if service.wants_ids else instance.triple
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
        present = self._present(service, triples) if triples else []
        if present is None:
            if any(positions[triple] in instance.context for triple in triples):
                self._warn(
                    "context",
                    "is told to hide and restore context edges too. If its index never had them, restore must not "
                    "add them: give it a present(triples) method, or use --context 0.",
                )
            return triples
        if absent := [triple for triple in set(triples) - set(present) if positions[triple] not in instance.context]:
            self._warn(
                "absent",
                f"does not have {written(min(absent))}, so removing it changes nothing. Is its index of this graph, "
                "under the same names?",
            )
        return present

    def _present(self, service: Service[Any], triples: list[Edge]) -> list[Edge] | None:
        found = self._deadline.call(service.present, list(triples))
        if found is None:
            return None
        if not (has := set(map(tuple, found))) <= set(triples):
            raise MissDiagError(f"{service.argument}: present must return some of the triples that it is given.")
        return [triple for triple in triples if triple in has]

    def _restore(self, service: Service[Any], triples: list[Edge]) -> None:
        try:
            self._deadline.call(service.restore, list(triples))
            if (back := self._present(service, triples)) is not None and back != triples:
                raise LookupError(f"its index still lacks {written(min(set(triples) - set(back)))}")
        except BaseException as error:
            raise self._unsure("restore", error, triples) from error

    def _restore_leftovers(self) -> bool:
        """False if the journal has triples of a service that cannot be reached from this one."""
        if not (entry := self._journal.read()):
            return True
        if not (service := self._service.as_in(entry.origin)):
            return False
        self._restore(service, entry.triples)
        self._journal.clear()
        notify(f"{service.argument}: restored {count(len(entry.triples), 'triple')} that an earlier run left hidden.")
        return True

    def _unsure(self, method: str, error: BaseException, triples: list[Edge]) -> MissDiagError:
        return MissDiagError(
            f"{self._service.argument}: {method} failed ({described(error, self._service)}), so its index may lack "
            f"{count(len(triples), 'triple')}, and nothing more is asked. {self._journal.path} lists them, and the "
            "next run restores them first. If you rebuild the index instead, delete that file."
        )

    def _waiting(self) -> None:
        self._warn("waiting", "is in use by another run. The two take turns.")


def _ask_whole(service: Service[Any], question: str) -> Any:
    """A generator does its work only as it is read, which must be on time and while the edges are hidden."""
    result = service.ask(question)
    return answer_from(result) if isinstance(result, Iterator) else result


def _is_timeout(error: BaseException) -> bool:
    """By name, since those of HTTP clients and database drivers share no base class."""
    return any("Timeout" in kind.__name__ for kind in type(error).__mro__)
