"""The kinds of system, by name. Listing them imports none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from missdiag_core.errors import MissDiagError, first_line, missing_extra, unknown_name
from missdiag_core.secrets import Secrets, blanked
from missdiag_core.stdout import prints_to_stderr

if TYPE_CHECKING:
    from precompute.contract import Configured
    from precompute.systems.keywords import Keywords
    from precompute.systems.user_code import UserCode

ENTRY_POINT_GROUP = "missdiag.systems"
WRAPS = "SPEC"
"""The argument of a `Wrapper`. Its family is that of what it wraps."""
_HERE = "precompute.systems"


@dataclass(frozen=True)
class Kind:
    target: str
    family: str
    argument: str | None
    """What goes after the colon: empty if nothing may, None if it is up to the system."""
    summary: str


_BUILT_IN = {
    "direct": Kind(f"{_HERE}.direct:Direct", "direct", "MODEL", "all triples in one prompt"),
    "retrieve": Kind(f"{_HERE}.retrieve:Retrieve", "direct", "MODEL", "the k triples most like the question"),
    "mindmap": Kind(f"{_HERE}.mindmap:MindMap", "prompting", "MODEL", "paths and neighbours, retold as prose"),
    "structgpt": Kind(
        f"{_HERE}.structgpt:StructGPT", "prompting", "MODEL", "pick a relation, read its triples, repeat"
    ),
    "kggpt": Kind(f"{_HERE}.kggpt:KGGPT", "prompting", "MODEL", "split the question, join relations, answer"),
    "tog": Kind(f"{_HERE}.tog:ThinkOnGraph", "agent", "MODEL", "Think-on-Graph: beam search scored by the model"),
    "pog": Kind(f"{_HERE}.pog:PlanOnGraph", "agent", "MODEL", "Plan-on-Graph: plan, memory and backtracking"),
    "gog": Kind(f"{_HERE}.gog:GenerateOnGraph", "agent", "MODEL", "Generate-on-Graph: may invent missing triples"),
    "nsm": Kind(f"{_HERE}.trained:NSM", "trained", "FOLDER", "graph network with one instruction a step"),
    "rearev": Kind(f"{_HERE}.trained:ReaRev", "trained", "FOLDER", "graph network that revises its instructions"),
    "nutrea": Kind(f"{_HERE}.trained:NuTrea", "trained", "FOLDER", "graph network that looks ahead into subtrees"),
    "closed_book": Kind(f"{_HERE}.direct:ClosedBook", "control", "MODEL", "the model with no triples"),
    "hub": Kind(f"{_HERE}.controls:Hub", "control", "", "the non-source node of highest degree"),
    "guess": Kind(f"{_HERE}.controls:Guess", "control", "", "a seeded non-source node"),
    "oracle": Kind(f"{_HERE}.controls:Oracle", "control", "", "the gold answers that still have an edge"),
    "grounded": Kind(f"{_HERE}.grounded:Grounded", "remedy", WRAPS, "declines what the graph does not support"),
    "completed": Kind(f"{_HERE}.completed:Completed", "remedy", WRAPS, "first adds the edges that mined rules infer"),
    "python": Kind(f"{_HERE}.python:PythonSystem", "custom", "FILE.py:NAME", "your own function, object or service"),
    "file": Kind(f"{_HERE}.file:PredictionFile", "custom", "FILE.jsonl", "predictions made elsewhere"),
}


@cache
def kinds() -> dict[str, Kind]:
    """Ours, and those that installed packages register."""
    added = {
        point.name: Kind(point.value, "custom", None, f"from the package {point.dist.name if point.dist else '?'}")
        for point in entry_points(group=ENTRY_POINT_GROUP)
        if point.name not in _BUILT_IN
    }
    return _BUILT_IN | added


@dataclass(frozen=True)
class SystemSpec:
    name: str
    kind: str
    argument: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings of the whole run, which apply to the kinds that have them."""
    target: Any = None
    """For `python`, also inside wrappers: the function or object itself, where a notebook passes one."""
    origin: str = ""
    """Where its settings were written, for messages."""

    def __post_init__(self) -> None:
        if self.kind not in kinds():
            raise unknown_name("kind of system", self.kind, kinds())
        expected = kinds()[self.kind].argument
        if expected and not self.argument:
            raise MissDiagError(f"The system {self.name!r} needs an argument: write {self.kind}:{expected}.")
        if expected == "" and self.argument:
            raise MissDiagError(f"The system {self.name!r}: {self.kind} takes no argument.")

    @property
    def wraps(self) -> bool:
        return kinds()[self.kind].argument == WRAPS

    @property
    def layers(self) -> list["SystemSpec"]:
        """Itself, and then the specs of all that it wraps. Each of those gets the settings that its wrapper lacks."""
        if not self.wraps:
            return [self]
        own = self._found().settings_type.model_fields
        kind, _, argument = self.argument.partition(":")
        if kind not in kinds():
            unknown = unknown_name("kind of system", kind, kinds())
            raise MissDiagError(f"{self.name} wraps a spec, or the name of another system of this run. {unknown}")
        settings = {key: value for key, value in self.settings.items() if key not in own}
        return [self, *replace(self, kind=kind, argument=argument, settings=settings).layers]

    @property
    def family(self) -> str:
        return kinds()[self.layers[-1].kind].family

    def keywords(self) -> "Keywords":
        """The settings that this system takes."""
        from precompute.systems.keywords import Keywords

        if inner := self.layers[1:]:
            return inner[0].keywords() | Keywords.of_fields(self._found().settings_type)
        code = self._user_code()
        return code.takes if code else Keywords.of_fields(self._found().settings_type)

    def build(self) -> "Configured[Any]":
        """The system, with its settings checked. No weights are loaded yet."""
        from precompute.systems.python import system_of

        where = self.origin or f"The system {self.name!r}"
        if code := self._user_code():
            return system_of(code, self.name, self.settings, self.defaults, where)
        found = self._found()
        fields = found.settings_type.model_fields
        applicable = {key: value for key, value in self.defaults.items() if key in fields}
        if inner := self.layers[1:]:
            own = {key: value for key, value in self.settings.items() if key in fields}
            return found(self.argument, found.settings_type.parse(applicable | own, where), inner[0].build())
        system = found(self.argument, settings := found.settings_type.parse({**applicable, **self.settings}, where))
        if not (found.__module__.startswith(_HERE) or system.conceals_own_secrets):
            secrets = Secrets(settings.model_dump(mode="json"), found.__qualname__, self.keywords().readable)
            system.secrets, system.is_opaque = secrets, True
        return system

    def _user_code(self) -> "UserCode | None":
        """None for a class that is a system already."""
        from precompute.systems.python import PythonSystem
        from precompute.systems.user_code import UserCode

        if (found := self._found()) is PythonSystem:
            return UserCode(self.argument)
        if _is_system_class(found):
            return None
        if self.target is None and self.argument:
            raise MissDiagError(f"The system {self.name!r}: {self.kind} takes no argument.")
        return UserCode(self.argument or kinds()[self.kind].target, found)

    def _found(self) -> Any:
        target = kinds()[self.kind].target
        try:
            with prints_to_stderr():
                return resolve_name(target) if self.target is None or self.wraps else self.target
        except Exception as error:  # a plug-in may raise anything as it is imported
            if isinstance(error, ImportError) and error.name in ("torch", "transformers", "safetensors"):
                raise missing_extra(f"The system {self.name!r}", "sweep") from error
            raise MissDiagError(
                f"The system {self.name!r} cannot be loaded from {target}: {first_line(error)}"
            ) from error


def _is_system_class(found: Any) -> bool:
    from precompute.contract import Configured

    return isinstance(found, type) and issubclass(found, Configured)


def parse_spec(
    text: str, settings: Mapping[str, Any] | None = None, defaults: Mapping[str, Any] | None = None
) -> SystemSpec:
    """`[NAME=]KIND[:ARG]`. The name defaults to the whole text."""
    name, equals, rest = text.partition("=")
    # In `direct:models/lr=0.1` the sign belongs to the argument.
    if not equals or (":" in name and name.partition(":")[0] in kinds() and rest.partition(":")[0] not in kinds()):
        name, rest = blanked(text), text
    if not name.strip():
        raise MissDiagError(f"The system {text!r} has an empty name. Write [NAME=]KIND[:ARG].")
    kind, _, argument = rest.partition(":")
    return SystemSpec(name, kind, argument, settings or {}, defaults or {})
