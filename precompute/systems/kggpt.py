"""KG-GPT: split the question into clauses, match each to relations, join them with no model, and answer once."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations, takewhile
from typing import Any, NamedTuple

from pydantic import Field

from missdiag_core.protocol.text import fold, name_key
from missdiag_core.scoring.replies.items import BULLET, without_bullet
from precompute.llm import schemas
from precompute.llm import shared_prompts as shared
from precompute.llm.forms import Form
from precompute.llm.graph import Graph, Hop
from precompute.llm.model import Model
from precompute.llm.options import Options
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings
from precompute.llm.prompt import Prompt

_JOINT = re.compile(r"[,;?]|\.\s|\b(?:and|that|which|whose|who|where|as well as)\b", re.IGNORECASE)

SPLIT = Prompt(
    "split the question",
    "Split the question into clauses, each worth one fact.",
    "Split into numbered clauses: {question}",
    (
        (
            {"question": shared.QUESTION, "entities": "Orvale Ferry"},
            "1. a company runs the Orvale Ferry [Orvale Ferry]\n2. someone founded that company [none]",
        ),
        (
            {"question": "Which village lies on both the Skelder and Wend Beck?", "entities": "Skelder; Wend Beck"},
            "1. a village lies on the Skelder [Skelder]\n2. that village lies on Wend Beck [Wend Beck]",
        ),
        (
            {"question": "How deep is Lake Orvale?", "entities": "Lake Orvale"},
            "1. Lake Orvale has a depth [Lake Orvale]",
        ),
        (
            {"question": "Where was the founder of the Orvale Ferry's operator born?", "entities": "Orvale Ferry"},
            "1. the Orvale Ferry has an operator [Orvale Ferry]\n2. someone founded that operator [none]\n"
            "3. that founder was born somewhere [none]",
        ),
    ),
)
PICK_CLAUSES = Prompt(
    "split the question",
    "Which of these parts of the question asks for a further fact?",
    "Question: {question}\nWhich part says what is asked for?\nOPTIONS:\n{options}",
)
RELATIONS = Prompt(
    "match a clause",
    f"Pick the relation that the clause expresses, or two if you are unsure. {shared.INCOMING_NOTE}",
    "{clause}\nWhich property does this mention?\nOPTIONS:\n{options}",
    (({"clause": "a company runs the Orvale Ferry", "options": shared.RELATION_OPTIONS}, "operator"),),
)
ANSWER = replace(shared.ANSWER, task="Answer the question from the facts. If they fall short, give your best guess.")


MAX_CLAUSES = 5
_TAG = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")
_NO_ENTITY = "none"


class Clause(NamedTuple):
    text: str
    anchors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


def _clauses_form(graph: Graph) -> Form[list[Clause]]:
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
        partial(_clauses_from_text, graph=graph, sources=Options(names)),
        schemas.Shape(
            'Reply in JSON, with a "text" for each of the "clauses", and as its "entity" the given entity that it is '
            "about, or none.",
            {"clauses": schemas.array(clause, 1, MAX_CLAUSES)},
            from_json,
            lambda text: {"clauses": [{"text": a, "entity": b} for a, b in re.findall(r"\d\. (.*) \[(.*)\]", text)]},
        ),
    )


def _clauses_from_text(text: str, cut_off: bool, graph: Graph, sources: Options) -> list[Clause] | None:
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


class KGGPTSettings(PipelineSettings):
    depth: int = Field(3, ge=1, le=3)
    width: int = Field(2, ge=1)
    """The most relations for one clause."""
    one_path: bool = False
    """Keep one path for each sequence of relations, as upstream does. It loses answers where there are several."""


class KGGPT(Pipeline[KGGPTSettings]):
    settings_type = KGGPTSettings
    usual_calls = 0.8
    default_max_tokens = 1024
    default_examples = 4

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        clauses = await (_select_clauses if model.ranks else _write_clauses)(graph, model)
        if not any(clause.anchors for clause in clauses):
            clauses = [Clause(graph.question, graph.sources)]
        depth, width = self.settings.depth, self.settings.width

        first_hops: list[Hop] = []
        further: list[list[str]] = []
        for clause in clauses:
            if clause.anchors:
                roles = graph.roles(clause.anchors)
                names = list(roles)
                if len(names) > 1:
                    names = await _match(model, clause, names, width)
                # As upstream: the join tries every edge in both directions, whichever was picked.
                relations = {roles[name].relation for name in names}
                first_hops += [hop for hop in graph.hops(clause.anchors) if hop.role.relation in relations]
            elif len(further) < depth - 1:
                nearby = graph.relations_within(graph.sources, depth)
                further.append(await _match(model, clause, nearby, width))

        paths = [path for order in permutations(further) for path in _join(graph, first_hops, order)]
        if self.settings.one_path:
            paths = list({(path[0].near, *(hop.role for hop in path)): path for path in reversed(paths)}.values())
        facts = graph.facts(hop.edge for path in paths for hop in path)
        said = await model.answers(ANSWER, {"question": graph.question, "facts": facts})
        return Outcome(said, "evidence" if paths else "closed_book")


async def _match(model: Model, clause: Clause, relations: list[str], width: int) -> list[str]:
    return await model.choose(RELATIONS, {"clause": clause.text}, relations, at_most=width, may_decline=False)


def _join(graph: Graph, first_hops: Sequence[Hop], further: Sequence[Collection[str]]) -> list[list[Hop]]:
    """Only complete paths are evidence."""
    paths = [[hop] for hop in first_hops]
    for relations in further:
        paths = [
            [*path, hop]
            for path in paths
            for hop in graph.hops([path[-1].far])
            if hop.role.relation in relations and all(hop.far != earlier.near for earlier in path)
        ]
    return paths


async def _write_clauses(graph: Graph, model: Model) -> list[Clause]:
    fields = {"question": graph.question, "entities": "; ".join(graph.names(graph.sources))}
    return await model.parsed(SPLIT, fields, _clauses_form(graph)) or []


async def _select_clauses(graph: Graph, model: Model) -> list[Clause]:
    """For a model that cannot write clauses: cut the question at its joints, and let it pick among the loose parts."""
    text = fold(graph.question)
    names = {source: fold(graph.label(source)) for source in graph.sources}
    # A name such as "Bosnia and Herzegovina" is not cut.
    spans = [match.span() for name in names.values() for match in re.finditer(re.escape(name), text)]
    cuts = [joint.span() for joint in _JOINT.finditer(text) if not any(a <= joint.start() < b for a, b in spans)]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
    parts = list(dict.fromkeys(text[start:end].strip() for start, end in zip(starts, ends, strict=True)))
    anchored = [Clause(part, (source,)) for source, name in names.items() for part in parts if name in part]
    loose = [part for part in parts if len(part.split()) > 2 and not any(name in part for name in names.values())]
    picked = await model.choose(PICK_CLAUSES, {"question": graph.question}, loose, at_most=2)
    return [*anchored[:MAX_CLAUSES], *map(Clause, picked)]
