"""StructGPT: see only relation names, pick one, read its triples, and go on if more is needed."""

from pydantic import Field

from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Graph
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from, dead_end
from precompute.llm.prompt import Prompt

RELATION = Prompt(
    "pick a relation",
    f"Pick the one relation of the entity that best leads towards the answer to the question. {shared.INCOMING_NOTE}",
    shared.PICK_RELATION,
)
READ = Prompt("read", "Decide whether the facts answer the question, or more are needed.", shared.ENOUGH.brief)


class StructGPTSettings(PipelineSettings):
    depth: int = Field(4, ge=1)
    """The most hops. The released code makes one."""


class StructGPT(Pipeline[StructGPTSettings]):
    settings_type = StructGPTSettings
    usual_calls = 1.2
    default_max_tokens = 300

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        frontier, previous = list(graph.sources), set[str]()
        read: list[int] = []
        picked: list[str] = []
        for _ in range(self.settings.depth):
            leads_back = {hop.role for hop in graph.hops(frontier) if hop.far in previous}
            roles = {name: role for name, role in graph.roles(frontier).items() if role not in leads_back}
            fields = {"question": graph.question, "entity": "; ".join(graph.names(graph.sources))}
            if picked:
                fields["relations_already_followed"] = "; ".join(picked)
            choice = await model.choose(RELATION, fields, list(roles), at_most=1, may_decline=False)
            if not choice:
                return await dead_end(graph, model, read)

            hops = graph.hops(frontier, roles[choice[0]])
            picked += choice
            read += [hop.edge for hop in hops]
            fields = {"question": graph.question, "facts": graph.facts(read)}
            if said := await model.answers_if_enough(READ, fields, shared.ANSWER):
                return Outcome(said, "evidence")
            previous, frontier = set(frontier), [hop.far for hop in hops]
        return Outcome(await answer_from(graph, model, read), "budget")
