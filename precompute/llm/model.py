"""The typed calls that a pipeline makes of its model, each recorded in the trace."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, FAILED, OK, UNREADABLE, Step, Trace
from missdiag_core.scoring.replies import Reading, ReplyReader
from missdiag_core.scoring.replies.reasoning import repeats_itself, split_reasoning
from precompute.backends.base import Call, Reply
from precompute.llm import forms, parsing
from precompute.llm.forms import Form
from precompute.llm.graph import Facts, Graph
from precompute.llm.prompt import SMALL_MODEL_TOKENS, Fields, Prompt, Style
from precompute.llm.schemas import NotToSchema, Parsed

# When ranking for an open choice, an option is kept if it is at least this likely beside the best one.
_CLOSE_SECOND = 0.3
_SCHEMA_IGNORED = "the server did not hold its reply to the JSON schema: use mode 'generate', or a server that does"


@dataclass(frozen=True)
class Ask:
    """`await Ask(call)` hands the call to the scheduler, and gives back its cache key and the reply."""

    call: Call

    def __await__(self) -> Generator[Call, tuple[str, Reply], tuple[str, Reply]]:
        return (yield self.call)


class CallFailed(Exception):
    """The backend gave no reply that can be used. Its status and error become the answer's."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class CutOff(Exception):
    """The token budget ended a reply before anything usable."""

    def __init__(self, step: Step, reply: Reply) -> None:
        self.step, self.reply = step, reply


class OutOfCalls(Exception):
    """The pipeline has made `max_calls` requests on one graph."""


class ModelAnswer(NamedTuple):
    """A reply that gives answers, and how it was read."""

    text: str
    cut_off: bool
    passage: tuple[str, bool]
    """The part that holds the answers, and whether that was read as cut off."""
    reading: Reading
    """With the complete graph's names, and so for the result only. Its prose is read when the pipeline has ended."""
    own: Reading
    """With the retained graph's names. Only this may steer a search or go into a prompt."""


class Model:
    """The model as one condition sees it."""

    def __init__(self, style: Style, graph: Graph, reader: ReplyReader) -> None:
        self.trace = Trace()
        self.ranks = style.mode == "rank"
        self.instructed = style.instructed
        self.calls_left = style.max_calls
        self._style, self._graph, self._reader = style, graph, reader
        self._last = Reply()
        self.seconds: float | None = 0

    async def text(self, prompt: Prompt, fields: Fields) -> str:
        """Free text, for a later prompt."""
        return await self.parsed(prompt, fields, forms.FREE_TEXT) or ""

    async def parsed(
        self, prompt: Prompt, fields: Fields, form: Form[Parsed], stop: Sequence[str] = ()
    ) -> Parsed | None:
        """A reply in a form of the pipeline's own; None if it cannot be read."""
        return await self._generate(self._begin(prompt, fields), prompt, fields, form, stop)

    async def answers(
        self, prompt: Prompt, fields: Fields, form: Form[str] = forms.ANSWERS, room: int = 1, final: bool = True
    ) -> ModelAnswer:
        """A list of answers. `room` multiplies the token budget."""
        prompt = self.instructed(prompt) if final else prompt
        return self.said(await self._generate(self._begin(prompt, fields), prompt, fields, form, room=room) or "")

    def said(self, passage: str) -> ModelAnswer:
        """The answers in `passage`, which is a part of the last reply."""
        step, reply = self.trace.steps[-1], self._last
        # Only a passage that runs to the end of the reply can have been shortened.
        cut_off = reply.cut_off and split_reasoning(reply.text)[0].endswith(passage.rstrip())
        reading = self._reader.read(passage, cut_off)
        if reading.state in (CUT_OFF, UNREADABLE) and not reading.prose:
            self._fail_if_cut_off(step, reply)
            cut_off, reading = False, self._reader.read(passage)
        step.parsed = reading.state != UNREADABLE or bool(reading.prose)
        step.result = "(prose)" if reading.prose else _describe(reading.answers if step.parsed else None)
        own = parsing.skim(self._graph.reader, passage, cut_off)
        return ModelAnswer(reply.text, reply.cut_off, (passage, cut_off), reading, own)

    async def choose(
        self,
        prompt: Prompt,
        fields: Fields,
        options: Sequence[str],
        at_most: int | None = None,
        fill: bool = False,
        may_decline: bool = True,
    ) -> list[str]:
        """The options chosen, best first. With `fill`, ranking takes `at_most` of them however unlikely they are."""
        if not options or (self.ranks and len(options) == 1):
            return list(options)
        step, fields = self._begin(prompt, fields), _with_options(fields, options)
        if not self.ranks:
            chosen = await self._generate(step, prompt, fields, forms.choice(options, at_most, may_decline))
            return (chosen or [])[:at_most]
        odds = await self._rank(step, prompt, fields, options)
        floor = 0 if fill else _CLOSE_SECOND * max(odds.values())
        likely = [option for option in sorted(odds, key=lambda option: -odds[option]) if odds[option] >= floor]
        step.result = _describe(likely[:at_most])
        return likely[:at_most]

    async def score(
        self, prompt: Prompt, fields: Fields, options: Sequence[str], at_most: int | None = None
    ) -> dict[str, float]:
        """Scores that add up to 1; none if the reply is unreadable or all are zero. `at_most` bounds the schema."""
        if not options or (self.ranks and len(options) == 1):
            return dict.fromkeys(options, 1.0)
        step, fields = self._begin(prompt, fields), _with_options(fields, options)
        if self.ranks:
            return await self._rank(step, prompt, fields, options)
        scores = await self._generate(step, prompt, fields, forms.scores(options, at_most))
        total = sum((scores or {}).values())
        return {option: score / total for option, score in scores.items()} if scores and total else {}

    async def yes_no(self, prompt: Prompt, fields: Fields) -> tuple[bool, str]:
        """A verdict and its reason. An unreadable reply is a no, and ranking gives no reason."""
        step = self._begin(prompt, fields)
        if self.ranks:
            return await self._rank_yes(step, prompt, fields), ""
        return await self._generate(step, prompt, fields, forms.VERDICT_AND_REASON) or (False, "")

    async def answers_if_enough(self, prompt: Prompt, fields: Fields, answering: Prompt) -> ModelAnswer | None:
        """The answers, if the model finds that it knows enough. A yes that names none is followed by `answering`."""
        step, own = self._begin(prompt, fields), self._graph.reader
        if self.ranks:
            if not await self._rank_yes(step, prompt, fields):
                return None
            said = self.said(await self._generate(step, self.instructed(answering), fields, forms.ANSWERS) or "")
        else:
            form = forms.sufficiency(partial(parsing.parse_sufficiency, reader=own))
            enough, passage = await self._generate(step, self.instructed(prompt), fields, form) or (False, "")
            if step.parsed:
                step.result = "yes" if enough else "no"
            if not enough:
                return None
            # In "Yes, the facts on Norway are enough", the question's own name is no answer.
            has_answers = parsing.skim(own, passage, self._last.cut_off).state in (ANSWERED, ABSTAINED)
            said = self.said(passage) if has_answers else await self.answers(answering, fields)
        return said if said.text.strip() and said.own.state != ABSTAINED else None

    def _begin(self, prompt: Prompt, fields: Fields) -> Step:
        if self.calls_left <= 0:
            raise OutOfCalls
        self.calls_left -= 1
        shown = {edge for value in fields.values() if isinstance(value, Facts) for edge in value.edges}
        self.trace.steps.append(Step(prompt.name, [], "", sorted(shown)))
        return self.trace.steps[-1]

    async def _generate(
        self, step: Step, prompt: Prompt, fields: Fields, form: Form[Parsed], stop: Sequence[str] = (), room: int = 1
    ) -> Parsed | None:
        budget = room * self._style.max_tokens
        read: Callable[[str, bool], Parsed | None]
        if self._style.mode == "schema" and (shape := form.shape):
            examples = tuple((asked, shape.write_example(told)) for asked, told in prompt.examples)
            as_json = replace(prompt, examples=examples, cue="")
            laid_out = self._style.lay_out(as_json, fields, shape.request, examples=True)
            call, read = Call(*laid_out, budget, schema=shape.schema), shape.read
        else:
            laid_out = self._style.lay_out(prompt, fields, form.request, examples=True)
            call, read = Call(*laid_out, budget, tuple(stop)), form.read
        reply = await self._ask(step, call)
        text = split_reasoning(reply.text)[0]
        try:
            result = read(text, reply.cut_off) if text else None
        except NotToSchema:
            raise CallFailed(replace(reply, status=FAILED, error=_SCHEMA_IGNORED)) from None
        if result is None:
            self._fail_if_cut_off(step, reply)
        step.parsed, step.result = result is not None, _describe(result)
        return result

    def _fail_if_cut_off(self, step: Step, reply: Reply) -> None:
        """For a reply that gave nothing usable. It is a failure if more tokens might have helped."""
        text, still_reasoning = split_reasoning(reply.text)
        # An encoder-decoder has no preamble: if it fills the usual budget, it is rambling.
        rambles = not self._style.chat and self._style.max_tokens >= SMALL_MODEL_TOKENS
        if still_reasoning or (reply.cut_off and not rambles and not repeats_itself(text)):
            raise CutOff(step, reply)

    async def _rank(self, step: Step, prompt: Prompt, fields: Fields, options: Sequence[str]) -> dict[str, float]:
        reply_format = "Reply with the one best option only." if "options" in fields else "Reply with Yes or No only."
        laid_out = self._style.lay_out(prompt, fields, reply_format, examples=False)
        step.options = list(options)
        scores = (await self._ask(step, Call(*laid_out, options=tuple(options)))).scores
        weights = [math.exp(score - max(scores)) for score in scores]
        odds = {option: weight / sum(weights) for option, weight in zip(options, weights, strict=True)}
        step.result = _describe(odds)
        return odds

    async def _rank_yes(self, step: Step, prompt: Prompt, fields: Fields) -> bool:
        yes, no = ("Yes", "No") if self._style.chat else ("yes", "no")
        return (await self._rank(step, prompt, fields, (yes, no)))[yes] > 0.5

    async def _ask(self, step: Step, call: Call) -> Reply:
        key, reply = await Ask(call)
        if reply.status != OK:
            raise CallFailed(reply)
        step.calls.append(key)
        self.trace.prompt_tokens += reply.prompt_tokens
        self.trace.reply_tokens += reply.reply_tokens
        self.seconds = None if self.seconds is None or reply.seconds is None else self.seconds + reply.seconds
        self.trace.sampled = self.trace.sampled or reply.sampled
        self._last = reply
        return reply


def _with_options(fields: Fields, options: Sequence[str]) -> Fields:
    return {**fields, "options": "\n".join(f"- {option}" for option in options)}


def _describe(result: object) -> str:
    if isinstance(result, dict):
        return " | ".join(f"{option} = {score:.2f}" for option, score in result.items()) or "(nothing)"
    if isinstance(result, list):
        return " | ".join(map(str, result)) or "(nothing)"
    return "(unreadable)" if result is None else str(result)
