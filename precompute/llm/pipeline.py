"""The base of every system that asks a language model."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import Field

from missdiag_core.answers import CUT_OFF, Answer
from missdiag_core.errors import MissDiagError
from missdiag_core.scoring.replies import READER_VERSION, ReplyReader
from missdiag_core.secrets import Secrets
from precompute.backends.base import ModelInfo
from precompute.backends.resolve import ModelSettings, check_needs, resolve_model
from precompute.contract import Answers, Asked, Configured, Runner, Solving, SystemInput, system_input
from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Graph
from precompute.llm.model import CallFailed, CutOff, Model, ModelAnswer, OutOfCalls
from precompute.llm.prompt import SMALL_MODEL_TOKENS, Style


class PipelineSettings(ModelSettings):
    mode: Literal["auto", "generate", "schema", "rank"] = "auto"
    examples: int | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    max_calls: int = Field(100, ge=1)
    seed: int = 0
    instructions: str = ""


class Outcome(NamedTuple):
    said: ModelAnswer
    exit: str


Chosen = TypeVar("Chosen", bound=PipelineSettings)


class Pipeline(Configured[Chosen]):
    default_max_tokens = 256
    default_examples = 2
    conceals_own_secrets = True
    usual_calls: float | None = 2
    """Distinct ones for each graph, as measured on the shipped results. None if it makes exactly one."""

    @abstractmethod
    async def solve(self, graph: Graph, model: Model) -> Outcome:
        """Straight-line code that awaits the model. The runner batches its calls with those of other conditions."""

    @property
    def revision(self) -> int:  # type: ignore[override]
        """Of a pipeline that its model's replies steer. Revision 2 read their prose by other rules."""
        return 3 if self.style.mode == "generate" else 2

    @property
    def calls_per_graph(self) -> tuple[float, int]:  # type: ignore[override]
        """Where it ranks, a yes and the answer that follows are two calls in one step."""
        most = (self.style.max_calls + 1) * (2 if self.style.mode == "rank" else 1)
        return (min(self.usual_calls, most), most) if self.usual_calls else (1, 1)

    @cached_property
    def model(self) -> ModelInfo:
        return resolve_model(self.argument, self.settings, self.has_gpu)

    @property
    def secrets(self) -> Secrets:  # type: ignore[override]
        return self.model.secrets

    @property
    def is_opaque(self) -> bool:  # type: ignore[override]
        return self.model.backend == "openai"

    @property
    def may_vary(self) -> bool:
        """In half precision, a reply can depend on the batch that it is in."""
        return self.is_opaque or self.model.dtype in ("bfloat16", "float16")

    @cached_property
    def style(self) -> Style:
        settings, model = self.settings, self.model
        mode = settings.mode if settings.mode != "auto" else "rank" if model.small else "generate"
        if mode == "rank" and model.backend == "openai":
            raise MissDiagError(f"{model.name}: mode 'rank' needs likelihoods, which only a local model gives.")
        if mode == "schema" and model.backend != "openai":
            raise MissDiagError(
                f"{model.name}: mode 'schema' needs a server that holds replies to a JSON schema, such as vLLM, "
                "llama.cpp or Ollama. Give its --base-url, or use mode 'generate' or 'rank' with a local model."
            )
        usual_tokens = min(self.default_max_tokens, SMALL_MODEL_TOKENS) if model.small else self.default_max_tokens
        # Shown examples that answer at once, a model that is told to think answers at once too.
        usual_examples = 0 if model.encoder_decoder or model.thinking else self.default_examples
        return Style(
            chat=not model.encoder_decoder,
            mode=mode,
            examples=usual_examples if settings.examples is None else settings.examples,
            max_tokens=settings.max_tokens or usual_tokens,
            max_calls=settings.max_calls,
            instructions=settings.instructions.strip(),
        )

    def identity(self) -> dict[str, Any]:
        own = self.settings.model_dump(exclude=set(ModelSettings.model_fields))
        identity = self.model.identity | own | vars(self.style)
        return {key: value for key, value in identity.items() if key != "instructions" or value}

    @property
    def language_model(self) -> ModelInfo:
        return self.model

    def check_needs(self, has_gpu: bool | None) -> None:
        check_needs(self.argument, self.settings, has_gpu)

    def how_it_runs(self) -> str:
        model, style = self.model, self.style
        place = f"at {model.base_url}" if model.base_url else f"on {model.device} ({model.backend}, {model.dtype})"
        thinking = f", and {model.thinking_tokens:,} more for thinking" if model.thinking else ""
        return f"{model.name} {place}, in {style.mode} mode, with {style.max_tokens:,} tokens a reply{thinking}."

    def answer_requests(self, requests: Iterable[Asked], runner: Runner) -> Answers[Asked]:
        return runner.run_model(self.model, self.model_jobs(requests))

    def model_jobs(self, requests: Iterable[Asked]) -> Iterator[tuple[Asked, Solving, int]]:
        for each in requests:
            task = system_input(each.version)
            yield each, self.answer(task, ReplyReader.of(each.version.extended)), len(task.edges)

    async def answer(self, task: SystemInput, reader: ReplyReader) -> Answer:
        """`reader` knows the complete graph's names, so it reads the final answers and steers nothing."""
        graph = Graph(task, self.settings.seed, self.style.chat)
        model = Model(self.style, graph, reader)
        try:
            said, model.trace.exit = await self._within_budget(graph, model)
        except CallFailed as failure:
            return Answer([], status=failure.reply.status, error=failure.reply.error)
        except CutOff as cut:
            return Answer([], status=CUT_OFF, error=self._too_few_tokens(cut))
        if not model.trace.steps[-1].parsed:
            model.trace.exit = "parse_failure"
        # What is stored as the text must give the same reading when it is read again.
        is_whole = (said.text, said.cut_off) == said.passage or reader.read(said.text, said.cut_off) == said.reading
        text, cut_off = said.passage if said.reading.prose and not is_whole else (said.text, said.cut_off)
        return Answer(
            said.reading.answers,
            model.trace,
            text=text,
            truncated=cut_off,
            reading=None if said.reading.prose else said.reading.state,
            reader_version=READER_VERSION if is_whole or said.reading.prose else None,
            seconds=model.seconds,
        )

    def _too_few_tokens(self, cut: CutOff) -> str:
        if cut.reply.cut_off_while_thinking:
            budget = self.settings.thinking_tokens
            return f"the reply to {cut.step.name!r} was cut off while thinking: raise thinking_tokens (now {budget})"
        budget = self.style.max_tokens
        return f"the reply to {cut.step.name!r} was cut off before anything usable: raise max_tokens (now {budget})"

    async def _within_budget(self, graph: Graph, model: Model) -> Outcome:
        try:
            return await self.solve(graph, model)
        except OutOfCalls:
            model.calls_left = 1
            read = [edge for step in model.trace.steps for edge in step.shown]
            return Outcome(await answer_from(graph, model, read), "budget")


async def answer_from(graph: Graph, model: Model, edges: list[int]) -> ModelAnswer:
    """The answer from some triples and the model's own knowledge; from that alone if there are none."""
    if not edges:
        return await model.answers(shared.CLOSED_BOOK, {"question": graph.question})
    return await model.answers(shared.ANSWER_OR_RECALL, {"question": graph.question, "facts": graph.facts(edges)})


async def dead_end(graph: Graph, model: Model, edges: list[int]) -> Outcome:
    """The end of a search that can go no further."""
    return Outcome(await answer_from(graph, model, edges), "dead_end" if edges else "closed_book")
