"""One call: the question with every retained triple, or with none."""

from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Graph
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from


class Direct(Pipeline[PipelineSettings]):
    settings_type = PipelineSettings
    usual_calls = None
    revision = 2
    default_max_tokens = 128

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        facts = graph.facts(range(len(graph.triples)), keep_order=True)
        return Outcome(await model.answers(shared.ANSWER, {"question": graph.question, "facts": facts}), "evidence")


class ClosedBook(Direct):
    async def solve(self, graph: Graph, model: Model) -> Outcome:
        return Outcome(await answer_from(graph, model, []), "closed_book")
