"""Plan-on-Graph: a search of free width, with a plan, a rewritten memory, and a way back to what it passed."""

from pydantic import Field

from precompute.llm.frontier import Frontier, open_roles, step_to
from precompute.llm.graph import Graph, Hop, closest
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from, dead_end
from precompute.systems.prompts import pog as prompts

_LARGEST_GROUP = 70
_RETURNS = 5


class PlanOnGraphSettings(PipelineSettings):
    depth: int = Field(4, ge=1)
    narrow_return: bool = False
    """Go back only to entities that were expanded, as the released code does."""


class PlanOnGraph(Pipeline[PlanOnGraphSettings]):
    settings_type = PlanOnGraphSettings
    default_max_tokens = 4096

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        asked = {"question": graph.question}
        if not graph.sources:
            return await dead_end(graph, model, [])
        goals = await model.text(prompts.PLAN, asked)
        frontier: Frontier = {source: set() for source in graph.sources}
        passed: Frontier = {}
        returned: set[str] = set()
        memory, returns = "(empty)", 0
        evidence: list[int] = []

        for depth in range(1, self.settings.depth + 1):
            seen, kept = await _explore(graph, model, frontier, goals)
            if not kept:
                return await dead_end(graph, model, evidence)
            passed = ({} if self.settings.narrow_return else step_to(graph, seen)) | frontier | passed
            evidence += [hop.edge for hop in kept]
            frontier = step_to(graph, kept)

            fresh = graph.facts(hop.edge for hop in kept)
            memory = (
                await model.text(prompts.REMEMBER, asked | {"goals": goals, "memory": memory, "facts": fresh}) or memory
            )
            known = asked | {"memory": memory}
            if said := await model.answers_if_enough(prompts.ENOUGH, known | {"facts": fresh}, prompts.ANSWER):
                return Outcome(said, "evidence")

            earlier = [node for node in passed if node not in frontier and node not in returned]
            if earlier and returns < _RETURNS and depth < self.settings.depth:
                planned = "; ".join(graph.names(frontier)) or "(none)"
                fields = known | {"next_entities": planned, "facts": graph.facts(evidence)}
                go_back, reason = await model.yes_no(prompts.REFLECT, fields)
                if go_back:
                    names = await model.choose(prompts.RETURN, known | {"reason": reason}, graph.names(earlier))
                    revived = {node: passed[node] for node in earlier if graph.label(node) in names}
                    frontier |= revived
                    returned.update(revived)
                    returns += bool(revived)
        return Outcome(await answer_from(graph, model, []), "closed_book")


async def _explore(graph: Graph, model: Model, frontier: Frontier, goals: str) -> tuple[list[Hop], list[Hop]]:
    """The hops along the relations that the model picks, and those of them that it keeps."""
    seen: list[Hop] = []
    kept: list[Hop] = []
    for entity in frontier:
        roles = open_roles(graph, frontier, entity)
        fields = {"question": graph.question, "goals": goals, "entity": graph.label(entity)}
        for name in await model.choose(prompts.RELATIONS, fields, list(roles)):
            group = graph.hops([entity], roles[name])
            if len(group) == 1 or all(graph.label(hop.far).isdigit() for hop in group):
                names = [graph.label(hop.far) for hop in group]
            else:
                nearest = closest(graph.question, [graph.label(hop.far) for hop in group], _LARGEST_GROUP)
                group = [group[index] for index in sorted(nearest)]
                shown = {"question": graph.question, "facts": graph.facts(hop.edge for hop in group)}
                names = await model.choose(prompts.ENTITIES, shown, graph.names(hop.far for hop in group))
            seen += group
            kept += [hop for hop in group if graph.label(hop.far) in names]
    return seen, kept
