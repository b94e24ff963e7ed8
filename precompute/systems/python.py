"""A user's own function, object or service as a system."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.graph import Edge
from missdiag_core.secrets import blanked, fits, has_blanks
from precompute.contract import Configured, Service, System, SystemInput
from precompute.systems.user_code import SERVICE_METHODS, Made, Pace, UserCode


class PythonSystem(System[Pace]):
    is_opaque = True

    def __init__(self, made: Made, pace: Pace) -> None:
        super().__init__(made.code.argument, pace)
        self._made, target = made, made.target
        self._batched = hasattr(target, "answer_batch")
        if not (self._batched or callable(target)):
            lacks = [name for name in SERVICE_METHODS if not hasattr(target, name)]
            raise MissDiagError(
                f"python:{self.argument}: expected a function (question, sources, triples), an object with "
                "answer_batch, or one with hide, restore and ask."
                + (f" It has no {' or '.join(lacks)}." if len(lacks) < len(SERVICE_METHODS) else "")
            )
        self.concurrency, self.timeout, self.secrets = pace.concurrency, pace.timeout, made.secrets
        usual = System.batch_size if self._batched else 4 * pace.concurrency if made.code.is_async else 1
        self.batch_size = getattr(target, "batch_size", usual)
        self.wants_nodes = getattr(target, "wants_nodes", False)
        self.uses_gpu = getattr(target, "uses_gpu", False)

    def identity(self) -> dict[str, Any]:
        return self._made.identity()

    def answer_batch(self, inputs: Sequence[SystemInput]) -> Sequence[Any]:
        target, keywords = self._made.target, self._made.calling
        if self._batched:
            return target.answer_batch(inputs, **keywords)
        return [target(task.question, task.sources, task.triples, **keywords) for task in inputs]


class PythonService(Service[Pace]):
    is_opaque = True

    def __init__(self, made: Made, pace: Pace, name: str) -> None:
        super().__init__(made.code.argument, pace)
        self._made, self._name, code = made, name, made.code
        self.timeout, self.secrets = pace.timeout, made.secrets
        self.wants_ids = bool(getattr(made.target, "wants_ids", False))
        if declared := getattr(made.target, "service_id", None):
            self.place, self.origin = blanked(str(declared)), {}
        elif code.in_memory:
            # Two objects of one class may be on two indexes, and only their names are known to tell them apart.
            self.place, self.origin = _home_of(code.target), {"name": name, "keywords": blanked(made.stored)}
        else:
            self.place = str(Path(code.file).resolve()) if code.file else code.argument
            self.origin = {"object": code.argument.rpartition(":")[2], "keywords": blanked(made.stored)}

    def identity(self) -> dict[str, Any]:
        return self._made.identity()

    def hide(self, triples: list[Edge]) -> object:
        return self._made.target.hide(triples)

    def restore(self, triples: list[Edge]) -> object:
        return self._made.target.restore(triples)

    def ask(self, question: str) -> Any:
        return self._made.target.ask(question, **self._made.calling)

    def present(self, triples: list[Edge]) -> Any:
        method = getattr(self._made.target, "present", None)
        return method(triples) if callable(method) else None

    def as_in(self, origin: Mapping[str, Any]) -> "PythonService | None":
        if origin == self.origin:
            return self
        code, now = self._made.code, self._made.stored
        try:
            if "object" in origin and not code.in_memory:
                code = UserCode(f"{code.argument.rpartition(':')[0]}:{origin['object']}")
            elif origin.get("name") != self._name:
                return None
            # Only a constructor's keywords can choose the index. A secret is the one that this run was given.
            before = {key: value for key, value in origin["keywords"].items() if code.is_made_with(key)}
            keywords = {
                key: now[key] if key in now and has_blanks(value) and fits(value, now[key]) else value
                for key, value in before.items()
            }
            if not code.is_service or any(has_blanks(value) for value in keywords.values()):
                return None
            return PythonService(code.make(keywords, code.argument), self.settings, self._name)
        except MissDiagError:
            return None


def system_of(
    code: UserCode, name: str, settings: Mapping[str, Any], defaults: Mapping[str, Any], where: str
) -> Configured[Any]:
    """The system called `name`. Only its `Pace` is taken from the run's `defaults`, and `where` begins any message."""
    pace, made = code.pace({**defaults, **settings}, where), code.make(settings, where)
    return PythonService(made, pace, name) if code.is_service else PythonSystem(made, pace)


def _home_of(target: Any) -> str:
    """The file that defines a class or an object's class. A notebook has none."""
    kind = target if isinstance(target, type) else type(target)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return str(Path(file).resolve()) if file else f"{kind.__qualname__} in {Path.cwd()}"
