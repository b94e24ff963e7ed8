"""The typed calls that a pipeline makes of its model, each recorded in the trace."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from missdiag_core.answers import OK, Step, Trace
from precompute.backends.base import Call, Reply
from precompute.llm import parsing
from precompute.llm.ask import Ask
from precompute.llm.graph import Facts, Graph
from precompute.llm.prompt import Fields, Prompt, Style

Parsed = TypeVar("Parsed")

ANSWER_FORMAT = "Reply with the answer's name only. Put | between several answers."
_CHOICE_FORMAT = "Reply with the chosen options only, copied exactly, with | between them, or with: none"
_SCORE_FORMAT = "Reply with one line per option that you score, as: option = score"
_SUFFICIENT_FORMAT = (
    "Reply with No, or with Yes and then 'Answer:' and the answer's name. Put | between several answers."
)
_REASON_FORMAT = "Reply with Yes or No, and then the reason in one sentence."
# When ranking for an open choice, an option is kept if it is at least this likely beside the best one.
_CLOSE_SECOND = 0.3


class CallFailed(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class OutOfCalls(Exception):
    pass


class Model:
    """The model as one condition sees it."""

    def __init__(self, style: Style, graph: Graph) -> None:
        self.trace = Trace()
        self.ranks = style.mode == "rank"
        self.calls_left = style.max_calls
        self._style, self._graph = style, graph

    async def text(self, prompt: Prompt, fields: Fields) -> str:
        return await self.parsed(prompt, fields, lambda reply: reply.text.strip() or None) or ""

    async def parsed(
        self,
        prompt: Prompt,
        fields: Fields,
        parse: Callable[[Reply], Parsed | None],
        stop: Sequence[str] = (),
        room: int = 1,
    ) -> Parsed | None:
        """Free text in a format of the pipeline's own. `room` multiplies the token budget."""
        return await self._generate(self._begin(prompt, fields), prompt, fields, "", parse, stop, room)

    async def answers(self, prompt: Prompt, fields: Fields) -> list[str]:
        return await self._generate(self._begin(prompt, fields), prompt, fields, ANSWER_FORMAT, self._answers) or []

    async def choose(
        self, prompt: Prompt, fields: Fields, options: Sequence[str], at_most: int | None = None, fill: bool = False
    ) -> list[str]:
        """The options chosen, best first. With `fill`, ranking takes `at_most` of them however unlikely they are."""
        if not options or (self.ranks and len(options) == 1):
            return list(options)
        step, fields = self._begin(prompt, fields), _with_options(fields, options)
        if not self.ranks:
            chosen = await self._generate(
                step, prompt, fields, _CHOICE_FORMAT, lambda reply: parsing.parse_choices(reply.text, options)
            )
            return (chosen or [])[:at_most]
        odds = await self._rank(step, prompt, fields, options)
        floor = 0 if fill else _CLOSE_SECOND * max(odds.values())
        chosen = [option for option in sorted(odds, key=lambda option: -odds[option]) if odds[option] >= floor][
            :at_most
        ]
        step.result = _describe(chosen)
        return chosen

    async def score(self, prompt: Prompt, fields: Fields, options: Sequence[str]) -> dict[str, float]:
        """Scores that add up to 1; none if the reply is unreadable or all are zero."""
        if not options or (self.ranks and len(options) == 1):
            return dict.fromkeys(options, 1.0)
        step, fields = self._begin(prompt, fields), _with_options(fields, options)
        if self.ranks:
            return await self._rank(step, prompt, fields, options)
        scores = await self._generate(
            step, prompt, fields, _SCORE_FORMAT, lambda reply: parsing.parse_scores(reply.text, options)
        )
        total = sum((scores or {}).values())
        return {option: score / total for option, score in scores.items()} if scores and total else {}

    async def yes_no(self, prompt: Prompt, fields: Fields) -> tuple[bool, str]:
        """A verdict and its reason. An unreadable reply is a no, and ranking gives no reason."""
        step = self._begin(prompt, fields)
        if self.ranks:
            return await self._rank_yes(step, prompt, fields), ""
        verdict = await self._generate(
            step, prompt, fields, _REASON_FORMAT, lambda reply: parsing.parse_verdict(reply.text)
        )
        return verdict or (False, "")

    async def answers_if_enough(self, prompt: Prompt, fields: Fields, answering: Prompt) -> list[str]:
        """The answers if the model finds that it knows enough, else none. Ranking asks `answering` after a yes."""
        step = self._begin(prompt, fields)
        if not self.ranks:
            return await self._generate(step, prompt, fields, _SUFFICIENT_FORMAT, self._answers_after_yes) or []
        if not await self._rank_yes(step, prompt, fields):
            return []
        return await self._generate(step, answering, fields, ANSWER_FORMAT, self._answers) or []

    def _answers(self, reply: Reply) -> list[str] | None:
        return parsing.parse_answers(reply.text, self._graph.by_name, reply.cut_off)

    def _answers_after_yes(self, reply: Reply) -> list[str] | None:
        if (verdict := parsing.parse_verdict(reply.text)) is None:
            return None
        return parsing.parse_answers(verdict[1], self._graph.by_name, reply.cut_off) if verdict[0] else []

    def _begin(self, prompt: Prompt, fields: Fields) -> Step:
        if self.calls_left <= 0:
            raise OutOfCalls
        self.calls_left -= 1
        shown = {edge for value in fields.values() if isinstance(value, Facts) for edge in value.edges}
        self.trace.steps.append(Step(prompt.name, [], "", sorted(shown)))
        return self.trace.steps[-1]

    async def _generate(
        self,
        step: Step,
        prompt: Prompt,
        fields: Fields,
        reply_format: str,
        parse: Callable[[Reply], Parsed | None],
        stop: Sequence[str] = (),
        room: int = 1,
    ) -> Parsed | None:
        laid_out = self._style.lay_out(prompt, fields, reply_format, examples=True)
        result = parse(await self._ask(step, Call(*laid_out, room * self._style.max_tokens, tuple(stop))))
        step.parsed, step.result = result is not None, _describe(result)
        return result

    async def _rank(self, step: Step, prompt: Prompt, fields: Fields, options: Sequence[str]) -> dict[str, float]:
        reply_format = "Reply with the one best option only." if "options" in fields else "Reply with Yes or No only."
        laid_out = self._style.lay_out(prompt, fields, reply_format, examples=False)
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
        return reply


def _with_options(fields: Fields, options: Sequence[str]) -> Fields:
    return {**fields, "options": "\n".join(f"- {option}" for option in options)}


def _describe(result: object) -> str:
    if isinstance(result, dict):
        return " | ".join(f"{option} = {score:.2f}" for option, score in result.items())
    if isinstance(result, list):
        return " | ".join(map(str, result)) or "(nothing)"
    return "(unreadable)" if result is None else str(result)
