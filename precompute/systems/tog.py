"""Think-on-Graph: a beam search in which the model scores relations and entities."""

from pydantic import Field

from precompute.llm import shared_prompts as shared
from precompute.llm.frontier import Frontier, open_roles, step_to
from precompute.llm.graph import Graph, Hop, Role
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from, dead_end
from precompute.llm.prompt import Prompt

_CROWD, _KEPT_OF_CROWD = 20, 10

RELATIONS = Prompt(
    "score relations",
    "Score the relations of the entity that are most useful for answering the question, at most as many as the limit. "
    f"The scores are between 0 and 1, and add up to 1. {shared.INCOMING_NOTE}",
    shared.PICK_RELATION,
    (
        (
            {"question": shared.QUESTION, "entity": "Orvale Ferry", "limit": "2", "options": shared.RELATION_OPTIONS},
            "operator = 0.9\nhome port = 0.1",
        ),
    ),
)
ENTITIES = Prompt(
    "score entities",
    "The options were reached along the relation. Score each by how much it helps to answer the question. "
    "The scores are between 0 and 1, and add up to 1.",
    shared.PICK_ENTITY,
    (
        (
            {
                "question": shared.QUESTION,
                "facts": f"{shared.OPERATOR_FACT}\nOrvale Ferry -> operator -> volunteer crew",
                "options": "- Tessick Lines\n- volunteer crew",
            },
            "Tessick Lines = 0.8\nvolunteer crew = 0.2",
        ),
    ),
)


class ThinkOnGraphSettings(PipelineSettings):
    depth: int = Field(3, ge=1)
    width: int = Field(3, ge=1)


class ThinkOnGraph(Pipeline[ThinkOnGraphSettings]):
    settings_type = ThinkOnGraphSettings
    usual_calls = 2.0

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        frontier: Frontier = {source: set() for source in graph.sources}
        evidence: list[int] = []
        for _ in range(self.settings.depth):
            candidates: list[tuple[float, Hop]] = []
            for entity in frontier:
                for role, weight in await self._score_roles(graph, model, entity, frontier):
                    candidates += [
                        (weight * score, hop) for hop, score in await _score_hops(graph, model, entity, role)
                    ]
            beam = [hop for score, hop in sorted(candidates, key=lambda each: -each[0])[: self.settings.width] if score]
            if not beam:
                return await dead_end(graph, model, evidence)

            evidence += [hop.edge for hop in beam]
            fields = {"question": graph.question, "facts": graph.facts(evidence)}
            if said := await model.answers_if_enough(shared.ENOUGH, fields, shared.ANSWER_OR_RECALL):
                return Outcome(said, "evidence")
            if not (frontier := step_to(graph, beam)):
                return await dead_end(graph, model, evidence)
        # As upstream: when the depth is used up, the evidence is thrown away.
        return Outcome(await answer_from(graph, model, []), "closed_book")

    async def _score_roles(
        self, graph: Graph, model: Model, entity: str, frontier: Frontier
    ) -> list[tuple[Role, float]]:
        roles = open_roles(graph, frontier, entity)
        fields = {"question": graph.question, "entity": graph.label(entity), "limit": str(self.settings.width)}
        scores = await model.score(RELATIONS, fields, list(roles), self.settings.width)
        best = sorted(scores, key=lambda name: -scores[name])[: self.settings.width]
        return [(roles[name], scores[name]) for name in best if scores[name]]


async def _score_hops(graph: Graph, model: Model, entity: str, role: Role) -> list[tuple[Hop, float]]:
    hops = graph.hops([entity], role)
    if len(hops) >= _CROWD:
        hops = graph.sample(hops, _KEPT_OF_CROWD)
    names = graph.names(hop.far for hop in hops)
    scores = {}
    if len(names) > 1:
        fields = {"question": graph.question, "facts": graph.facts(hop.edge for hop in hops)}
        scores = await model.score(ENTITIES, fields, names)
    return [(hop, scores.get(graph.label(hop.far), 0) if scores else 1 / len(hops)) for hop in hops]
