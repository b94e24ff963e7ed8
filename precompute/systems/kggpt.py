"""KG-GPT: split the question into clauses, match each to relations, join them with no model, and answer once."""

import re
from collections.abc import Collection, Sequence
from itertools import permutations

from pydantic import Field

from missdiag_core.protocol.text import fold
from precompute.llm.graph import Graph, Hop
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings
from precompute.systems.prompts import kggpt as prompts
from precompute.systems.replies import kggpt as replies
from precompute.systems.replies.kggpt import Clause

_JOINT = re.compile(r"[,;?]|\.\s|\b(?:and|that|which|whose|who|where|as well as)\b", re.IGNORECASE)


class KGGPTSettings(PipelineSettings):
    depth: int = Field(3, ge=1, le=3)
    width: int = Field(2, ge=1)
    """The most relations for one clause."""
    one_path: bool = False
    """Keep one path for each sequence of relations, as upstream does. It loses answers where there are several."""


class KGGPT(Pipeline[KGGPTSettings]):
    settings_type = KGGPTSettings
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
        said = await model.answers(prompts.ANSWER, {"question": graph.question, "facts": facts})
        return Outcome(said, "evidence" if paths else "closed_book")


async def _match(model: Model, clause: Clause, relations: list[str], width: int) -> list[str]:
    return await model.choose(prompts.RELATIONS, {"clause": clause.text}, relations, at_most=width, may_decline=False)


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
    return await model.parsed(prompts.SPLIT, fields, replies.clauses(graph)) or []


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
    picked = await model.choose(prompts.PICK_CLAUSES, {"question": graph.question}, loose, at_most=2)
    return [*anchored[: replies.MAX_CLAUSES], *map(Clause, picked)]
