"""What systems produce, and how it and instances are written down."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any, Self

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.instance import Instance

OK, FAILED, TOO_LONG = "ok", "failed", "too_long"

EXITS = {
    "evidence": "answered from the evidence",
    "dead_end": "ran out of graph, and answered from what it had",
    "closed_book": "answered with no triples",
    "parse_failure": "could not read the model's reply",
    "budget": "used up its steps or calls",
}


@dataclass
class Step:
    """One typed model call."""

    name: str
    calls: list[str]
    """The keys of its prompts and replies in the `calls` table."""
    result: str
    shown: list[int]
    """The edges in the prompt, by position among the retained edges."""
    parsed: bool = True


@dataclass
class Trace:
    steps: list[Step] = field(default_factory=list)
    exit: str | None = None
    invented: list[Edge] = field(default_factory=list)
    prompt_tokens: int = 0
    reply_tokens: int = 0
    probabilities: dict[str, float] = field(default_factory=dict)
    """For trained models: the likeliest nodes."""

    def to_json(self) -> str:
        return json.dumps(self, default=vars, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        steps, invented = [Step(**step) for step in fields["steps"]], list(map(tuple, fields["invented"]))
        return cls(**fields | {"steps": steps, "invented": invented})


@dataclass
class Answer:
    """What a system says about one graph."""

    answers: list[str]
    """Best first."""
    trace: Trace | None = None
    status: str = OK
    error: str | None = None


def pack_instance(instance: Instance) -> bytes:
    """Compressed JSON, with each term written once."""
    numbers: dict[str, int] = {}
    flat = [numbers.setdefault(term, len(numbers)) for edge in instance.edges for term in edge]
    fields: dict[str, Any] = {name: getattr(instance, name) for name in Instance.__dataclass_fields__}
    fields |= {"edges": flat, "terms": list(numbers), "context": sorted(instance.context)}
    return zlib.compress(json.dumps(fields, separators=(",", ":")).encode(), level=1)


def unpack_instance(packed: bytes) -> Instance:
    fields = json.loads(zlib.decompress(packed))
    terms = fields.pop("terms")
    flat = iter([terms[number] for number in fields["edges"]])
    fields |= {name: tuple(fields[name]) for name in ("answers", "sources", "answer_nodes")}
    fields["aliases"] = {answer: tuple(names) for answer, names in fields["aliases"].items()}
    return Instance(
        **fields | {"edges": tuple(zip(flat, flat, flat, strict=True)), "context": frozenset(fields["context"])}
    )
