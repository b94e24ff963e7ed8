"""A user's own function, object or service as a system."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.graph import Edge
from missdiag_core.secrets import blanked, fits, has_blanks
from missdiag_core.user_modules import module_file
from precompute.contract import Configured, Service, System, SystemInput
from precompute.systems.user_code import SERVICE_METHODS, CallLimits, UserCode, UserObject


class PythonSystem(System[CallLimits]):
    is_opaque = conceals_own_secrets = True

    def __init__(self, user: UserObject, limits: CallLimits) -> None:
        super().__init__(user.code.argument, limits)
        self._user, target = user, user.target
        self._batched = hasattr(target, "answer_batch")
        if not (self._batched or callable(target)):
            lacks = [name for name in SERVICE_METHODS if not hasattr(target, name)]
            raise MissDiagError(
                f"python:{self.argument}: expected a function (question, sources, triples), an object with "
                "answer_batch, or one with hide, restore and ask."
                + (f" It has no {' or '.join(lacks)}." if len(lacks) < len(SERVICE_METHODS) else "")
            )
        self.concurrency, self.timeout, self.secrets = limits.concurrency, limits.timeout, user.secrets
        usual = System.batch_size if self._batched else 4 * limits.concurrency if user.code.is_async else 1
        self.batch_size = getattr(target, "batch_size", usual)
        self.wants_nodes = getattr(target, "wants_nodes", False)
        self.uses_gpu = getattr(target, "uses_gpu", False)

    def identity(self) -> dict[str, Any]:
        return self._user.identity()

    def answer_batch(self, inputs: Sequence[SystemInput]) -> Sequence[Any]:
        target, keywords = self._user.target, self._user.calling
        if self._batched:
            return target.answer_batch(inputs, **keywords)
        return [target(task.question, task.sources, task.triples, **keywords) for task in inputs]


class PythonService(Service[CallLimits]):
    is_opaque = conceals_own_secrets = True

    def __init__(self, user: UserObject, limits: CallLimits, name: str) -> None:
        super().__init__(user.code.argument, limits)
        self._user, self._name, code = user, name, user.code
        self.timeout, self.secrets = limits.timeout, user.secrets
        self.wants_ids = bool(getattr(user.target, "wants_ids", False))
        self.can_add = all(callable(getattr(user.target, method, None)) for method in ("add", "present"))
        if declared := getattr(user.target, "service_id", None):
            self.place, self.origin = blanked(str(declared)), {}
        elif code.in_memory:
            # Two objects of one class may be on two indexes, and only their names are known to tell them apart.
            self.place, self.origin = _home_of(code.target), {"name": name, "keywords": blanked(user.stored)}
        else:
            self.place = str(Path(code.file).resolve()) if code.file else code.argument
            self.origin = {"object": code.argument.rpartition(":")[2], "keywords": blanked(user.stored)}

    def identity(self) -> dict[str, Any]:
        return self._user.identity()

    def hide(self, triples: list[Edge]) -> object:
        return self._user.target.hide(triples)

    def add(self, triples: list[Edge]) -> object:
        return self._user.target.add(triples)

    def restore(self, triples: list[Edge]) -> object:
        return self._user.target.restore(triples)

    def ask(self, question: str) -> Any:
        return self._user.target.ask(question, **self._user.calling)

    def present(self, triples: list[Edge]) -> Any:
        method = getattr(self._user.target, "present", None)
        return method(triples) if callable(method) else None

    def as_in(self, origin: Mapping[str, Any]) -> "PythonService | None":
        if origin == self.origin:
            return self
        code, now = self._user.code, self._user.stored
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
    """The system called `name`. Of the run's `defaults` it takes only `CallLimits`. `where` begins any message."""
    limits, user = code.limits({**defaults, **settings}, where), code.make(settings, where)
    return PythonService(user, limits, name) if code.is_service else PythonSystem(user, limits)


def _home_of(target: Any) -> str:
    """The file that defines a class or an object's class. A notebook has none."""
    kind = target if isinstance(target, type) else type(target)
    file = module_file(kind.__module__)
    return str(Path(file).resolve()) if file else f"{kind.__qualname__} in {Path.cwd()}"
