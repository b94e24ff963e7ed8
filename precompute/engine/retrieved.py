"""Finding the triples that a system says it retrieved among the edges of its graph."""

from collections.abc import Callable
from dataclasses import fields, replace

from missdiag_core.answers import FAILED, Answer, Trace
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.version import EdgeIndex, Version
from missdiag_core.returned import Retrieving

Warn = Callable[[str, str], None]
"""Takes a topic, on which only the first warning is shown, and words that follow the system's name."""

_ENOUGH_TO_JUDGE = 10


def written(triple: Edge) -> str:
    """A triple in a message."""
    return repr(" -> ".join(triple))


class Locator:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._index: EdgeIndex | None = None
        self._first_triples: list[Edge] = []
        self._found_any = False

    def located(self, answer: Answer, version: Version) -> Answer:
        """`answer` with `Trace.retrieved`, if it says what it retrieved. Triples outside the graph are passed over.

        One that was withheld makes it a failure.
        """
        if not isinstance(answer, Retrieving):
            return answer
        plain = Answer(**{field.name: getattr(answer, field.name) for field in fields(Answer)})
        if answer.problem:
            self._warn("unreadable", f"gave a `retrieved` that is not stored, since {answer.problem}.")
            return plain
        instance = version.extended
        # True edges beyond the reach are outside the graph: no service is told to hide them.
        gone = version.withheld.difference(range(len(instance.edges) - len(version.reached), len(instance.edges)))
        if not self._index or self._index.instance is not instance:
            self._index = EdgeIndex(instance)
        matches = [found for triple in answer.triples if (found := self._index.loosely(triple))]
        self._found_any |= bool(matches)
        if not self._found_any:
            self._first_triples += answer.triples[:1]

        if leaked := [instance.triple(instance.edges[found[0]]) for found in matches if gone.issuperset(found)]:
            # Scored, this answer would pass for robustness.
            error = f"it is leaking: it retrieved {written(leaked[0])}, which was removed"
            return Answer([], status=FAILED, error=f"{error}. Look for a cache, or a second copy of the graph")
        places = {position: place for place, position in enumerate(version.given)}
        read = dict.fromkeys(places[position] for found in matches for position in found if position in places)
        return replace(plain, trace=replace(answer.trace or Trace(), retrieved=list(read)))

    def sum_up(self) -> None:
        """Call this after the last answer."""
        if not self._found_any and len(self._first_triples) >= _ENOUGH_TO_JUDGE:
            self._warn(
                "unknown",
                f"retrieved no edge of any question's graph, only such as {written(self._first_triples[0])}. If it "
                "spells them another way, all evidence will seem not to have been retrieved.",
            )
