"""The base of every system that asks a language model."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import Field

from missdiag_core.answers import Answer
from missdiag_core.errors import MissDiagError
from precompute.backends.base import ModelInfo
from precompute.backends.resolve import ModelSettings, resolve_model
from precompute.contract import Configured, SystemInput
from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Graph
from precompute.llm.model import CallFailed, Model, OutOfCalls
from precompute.llm.prompt import Style

# Small models that are given room for thousands of tokens fill it by repeating themselves.
_SMALL_MODEL_TOKENS = 64


class PipelineSettings(ModelSettings):
    mode: Literal["auto", "generate", "rank"] = "auto"
    examples: int | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    max_calls: int = Field(100, ge=1)
    seed: int = 0


class Outcome(NamedTuple):
    answers: list[str]
    exit: str


Chosen = TypeVar("Chosen", bound=PipelineSettings)


class Pipeline(Configured[Chosen]):
    default_max_tokens = 256
    default_examples = 2

    @abstractmethod
    async def solve(self, graph: Graph, model: Model) -> Outcome:
        """Straight-line code that awaits the model. The runner batches its calls with those of other conditions."""

    @cached_property
    def model(self) -> ModelInfo:
        return resolve_model(self.argument, self.settings)

    @cached_property
    def style(self) -> Style:
        settings, model = self.settings, self.model
        mode = settings.mode if settings.mode != "auto" else "rank" if model.small else "generate"
        if mode == "rank" and model.backend == "openai":
            raise MissDiagError(f"{model.name}: mode 'rank' needs likelihoods, which only a local model gives.")
        usual_tokens = min(self.default_max_tokens, _SMALL_MODEL_TOKENS) if model.small else self.default_max_tokens
        usual_examples = 0 if model.encoder_decoder else self.default_examples
        return Style(
            chat=not model.encoder_decoder,
            mode=mode,
            examples=usual_examples if settings.examples is None else settings.examples,
            max_tokens=settings.max_tokens or usual_tokens,
            max_calls=settings.max_calls,
        )

    def identity(self) -> dict[str, Any]:
        own = self.settings.model_dump(exclude=set(ModelSettings.model_fields))
        return self.model.identity | own | vars(self.style)

    async def answer(self, task: SystemInput) -> Answer:
        graph = Graph(task, self.settings.seed)
        model = Model(self.style, graph)
        try:
            answers, model.trace.exit = await self._within_budget(graph, model)
        except CallFailed as failure:
            return Answer([], status=failure.reply.status, error=failure.reply.error)
        if model.trace.steps and not model.trace.steps[-1].parsed:
            model.trace.exit = "parse_failure"
        return Answer(answers, model.trace)

    async def _within_budget(self, graph: Graph, model: Model) -> Outcome:
        try:
            return await self.solve(graph, model)
        except OutOfCalls:
            model.calls_left = 1
            read = [edge for step in model.trace.steps for edge in step.shown]
            return Outcome(await answer_from(graph, model, read), "budget")


async def answer_from(graph: Graph, model: Model, edges: list[int]) -> list[str]:
    """The answer from some triples and the model's own knowledge; from that alone if there are none."""
    if not edges:
        return await model.answers(shared.CLOSED_BOOK, {"question": graph.question})
    return await model.answers(shared.ANSWER, {"question": graph.question, "facts": graph.facts(edges)})


async def dead_end(graph: Graph, model: Model, edges: list[int]) -> Outcome:
    return Outcome(await answer_from(graph, model, edges), "dead_end" if edges else "closed_book")
