"""How instances, traces and model calls are written down in a results file."""

import json
import zlib
from typing import Any

from missdiag_core.protocol.instance import Instance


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
