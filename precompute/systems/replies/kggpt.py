"""KG-GPT's numbered clauses, each tagged with the source that it is about."""

import re
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from missdiag_core.protocol.text import name_key
from missdiag_core.scoring.replies.items import BULLET, without_bullet
from precompute.llm import schemas
from precompute.llm.forms import Form
from precompute.llm.graph import Graph
from precompute.llm.options import Options

MAX_CLAUSES = 5
_TAG = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")
_NO_ENTITY = "none"


class Clause(NamedTuple):
    text: str
    anchors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


def clauses(graph: Graph) -> Form[list[Clause]]:
    """The form in which a model splits the question of `graph`."""
    names = graph.names(graph.sources)
    allowed = schemas.Allowed(list(dict.fromkeys([*names, _NO_ENTITY])))
    clause = schemas.record({"text": schemas.STRING, "entity": allowed.schema})

    def from_json(value: dict[str, Any]) -> list[Clause] | None:
        found = [
            Clause(each["text"], _sources(graph, allowed.among([each["entity"]]) or [])) for each in value["clauses"]
        ]
        return found[:MAX_CLAUSES] or None

    return Form(
        "Number the clauses, one a line. After a clause that is about one of the given entities, put that entity in "
        "square brackets; after any other, put [none].",
        partial(_from_text, graph=graph, sources=Options(names)),
        schemas.Shape(
            'Reply in JSON, with a "text" for each of the "clauses", and as its "entity" the given entity that it is '
            "about, or none.",
            {"clauses": schemas.array(clause, 1, MAX_CLAUSES)},
            from_json,
            lambda text: {"clauses": [{"text": a, "entity": b} for a, b in re.findall(r"\d\. (.*) \[(.*)\]", text)]},
        ),
    )


def _from_text(text: str, cut_off: bool, graph: Graph, sources: Options) -> list[Clause] | None:
    lines = [line.replace("**", "").strip() for line in text.splitlines() if line.strip()]
    if cut_off and not lines[-1].endswith("]"):
        lines.pop()
    lines = [line for line in lines if not line.endswith(":")]
    # Numbered lines before the first tag are the model's plan, unless it tags nothing at all.
    first = next((number for number, line in enumerate(lines) if _TAG.search(line)), None)
    if first is None and not cut_off:
        first = next((number for number, line in enumerate(lines) if BULLET.match(line)), None)
    if first is None:
        return None
    is_clause = BULLET.match if BULLET.match(lines[first]) else _TAG.search
    return [_clause(line, graph, sources) for line in takewhile(is_clause, lines[first:])][:MAX_CLAUSES]


def _clause(line: str, graph: Graph, sources: Options) -> Clause:
    """A clause with no tag is about the sources that it names."""
    line = without_bullet(line)
    tagged = " | ".join(_TAG.findall(line)) or line
    text = re.sub(rf"\s*{_TAG.pattern}\W*\Z", "", line) or line
    return Clause(_TAG.sub(r"\1", text), _sources(graph, [each.text for each in sources.mentions(tagged)]))


def _sources(graph: Graph, names: list[str]) -> tuple[str, ...]:
    wanted = {name_key(name) for name in names}
    return tuple(source for source in graph.sources if name_key(graph.label(source)) in wanted)
