"""What backends that hold the weights share: calls to jobs, the length check, and tokens to replies."""

import math
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from missdiag_core.answers import FAILED, OK, TOO_LONG
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from precompute.backends.base import Backend, Call, Reply
from precompute.backends.vocabulary import Tokens, Vocabulary

_PROBE = Call("", ("Which is the larger number, 17 or 71?",), max_tokens=8)


@dataclass(frozen=True)
class Job:
    call: Call
    """Its `max_tokens` includes the room for thinking."""
    prompt: Tokens
    options: list[Tokens]
    """Each ends with the end-of-reply token, so that `country` does not score for `country of origin`."""


class Failure(Enum):
    """Why a job has no result even when it is run alone."""

    OUT_OF_MEMORY = auto()
    NOT_FINITE = auto()


class LocalBackend(Backend):
    """A subclass works on tokens only."""

    vocabulary: Vocabulary
    _checked_thinking = False

    @abstractmethod
    def generate(self, jobs: Sequence[Job]) -> Sequence[Tokens | Failure]:
        """Greedy replies without their end token, to jobs that share `max_tokens` and `stop`."""

    @abstractmethod
    def rank(self, jobs: Sequence[Job]) -> Sequence[list[float] | Failure]:
        """The log-likelihood of each option of each job."""

    def __call__(self, calls: Sequence[Call]) -> list[Reply]:
        if self.model.thinking and any(call.options for call in calls):
            raise MissDiagError(
                f"{self.model.name}: ranking compares options before the model has written anything, so it cannot "
                "think. Set mode to 'generate', or thinking to false."
            )
        began = time.perf_counter()
        replies = self._answer(calls, self._thinks)
        # A model may also think unasked, and on some prompts only.
        again = [index for index, reply in enumerate(replies) if not self._thinks and _ran_out_thinking(reply)]
        for index, reply in zip(again, self._answer([calls[index] for index in again], thinks=True), strict=True):
            replies[index] = reply
        if self.model.thinking and not self._checked_thinking:
            self._check_thinking(replies)
        seconds = time.perf_counter() - began
        return [replace(reply, seconds=seconds / len(replies)) for reply in replies]

    def has_stopped(self, call: Call, tokens: Tokens) -> bool:
        """Whether a reply in the making has reached one of its stop strings, outside its reasoning."""
        if not call.stop:
            return False
        latest = self.vocabulary.decode(tokens[-16:])
        return any(stop in latest and stop in self.vocabulary.read(tokens).answer for stop in call.stop)

    @cached_property
    def _thinks(self) -> bool:
        chat = self.vocabulary.chat
        if chat and chat.may_think:
            (tokens,) = self.generate([Job(_PROBE, self.vocabulary.encode(chat.render(_PROBE)), [])])
            return not isinstance(tokens, Failure) and self.vocabulary.read(tokens).unfinished
        return bool(chat and chat.thinks)

    def _check_thinking(self, replies: list[Reply]) -> None:
        """A template may be shared with a sister model, and provide for reasoning that this one never does."""
        if answered := [reply for reply in replies if reply.status == OK]:
            self._checked_thinking = True
            if not any(reply.reasoning for reply in answered):
                notify(f"{self.model.name} shows no reasoning although thinking is on.")

    def _answer(self, calls: Sequence[Call], thinks: bool) -> list[Reply]:
        prompts = [self._prompt(call, thinks) for call in calls]
        replies: dict[int, Reply] = {}
        alike: defaultdict[tuple[object, ...], dict[int, Job]] = defaultdict(dict)
        for index, (call, prompt) in enumerate(zip(calls, prompts, strict=True)):
            to_think = self.model.thinking_tokens if thinks and not call.options else 0
            options = list(map(self.vocabulary.encode_option, call.options))
            job = Job(replace(call, max_tokens=call.max_tokens + to_think), self.vocabulary.encode(prompt), options)
            room = 0 if self.model.encoder_decoder else max([1, *map(len, options)])
            if error := self.model.overflow(len(job.prompt), room):
                replies[index] = Reply(prompt, prompt_tokens=len(job.prompt), status=TOO_LONG, error=error)
            else:
                alike[bool(call.options), call.max_tokens, call.stop][index] = job
        for (ranked, *_), jobs in alike.items():
            if ranked:
                for (index, job), scores in zip(jobs.items(), self.rank(list(jobs.values())), strict=True):
                    replies[index] = self._ranked(prompts[index], job, scores)
            else:
                for (index, job), tokens in zip(jobs.items(), self._within_window(list(jobs.values())), strict=True):
                    replies[index] = self._generated(prompts[index], job, tokens)
        return [replies[index] for index in range(len(calls))]

    def _within_window(self, jobs: Sequence[Job]) -> list[Tokens | Failure]:
        """Each job gets the room that its prompt leaves: at first rounded down, since a batch shares one budget."""
        ceiling = jobs[0].call.max_tokens
        rooms = [self.model.room(len(job.prompt), ceiling) for job in jobs]
        budgets = {at: room if room == ceiling else 2 ** (room.bit_length() - 1) for at, room in enumerate(rooms)}
        found: dict[int, Tokens | Failure] = {}
        while budgets:
            for budget in sorted(set(budgets.values())):
                alike = [at for at in budgets if budgets[at] == budget]
                batch = [replace(jobs[at], call=replace(jobs[at].call, max_tokens=budget)) for at in alike]
                found.update(zip(alike, self.generate(batch), strict=True))
            lengths = {at: len(tokens) for at in budgets if not isinstance(tokens := found[at], Failure)}
            budgets = {at: rooms[at] for at, length in lengths.items() if budgets[at] <= length < rooms[at]}
        return [found[at] for at in range(len(jobs))]

    def _prompt(self, call: Call, thinks: bool) -> str:
        prompt, chat = self.vocabulary.render(call), self.vocabulary.chat
        # Otherwise options would be scored as the first words of the reasoning.
        return prompt + chat.empty_reasoning() if call.options and thinks and chat else prompt

    def _ranked(self, prompt: str, job: Job, scores: list[float] | Failure) -> Reply:
        if isinstance(scores, Failure):
            return self._failed(prompt, job, scores)
        if not all(map(math.isfinite, scores)):
            return self._failed(prompt, job, Failure.NOT_FINITE)
        return Reply(prompt, scores=scores, prompt_tokens=len(job.prompt))

    def _generated(self, prompt: str, job: Job, tokens: Tokens | Failure) -> Reply:
        if isinstance(tokens, Failure):
            return self._failed(prompt, job, tokens)
        parts = self.vocabulary.read(tokens)
        text = job.call.before_stop(parts.answer)
        room = self.model.room(len(job.prompt), job.call.max_tokens)
        cut_off = len(tokens) >= room and text == parts.answer
        if cut_off and room < job.call.max_tokens:
            error = self.model.overflow(len(job.prompt), job.call.max_tokens)
            return Reply(prompt, prompt_tokens=len(job.prompt), reply_tokens=len(tokens), status=TOO_LONG, error=error)
        return Reply(
            prompt,
            text,
            prompt_tokens=len(job.prompt),
            reply_tokens=len(tokens),
            cut_off=cut_off,
            reasoning=parts.reasoning,
            cut_off_while_thinking=cut_off and not text.strip() and (parts.unfinished or bool(parts.reasoning)),
        )

    def _failed(self, prompt: str, job: Job, failure: Failure) -> Reply:
        if failure is Failure.OUT_OF_MEMORY:
            error = (
                f"out of memory on one prompt of {len(job.prompt):,} tokens. "
                "Use a larger device, or lower max_prompt_tokens to leave such questions out"
            )
        else:
            wider = {"float16": "bfloat16 or float32", "float32": None}.get(str(self.model.dtype), "float32")
            cure = f"Set dtype to {wider}" if wider else "No dtype is wider, so its weights may be damaged"
            error = f"the model's logits are NaN or infinite in {self.model.dtype}. {cure}"
        return Reply(prompt, prompt_tokens=len(job.prompt), status=FAILED, error=error)


def is_out_of_memory(error: Exception) -> bool:
    """Only PyTorch on a GPU has an exception of its own for this; elsewhere it is a RuntimeError."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return any(words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory"))


def _ran_out_thinking(reply: Reply) -> bool:
    return reply.cut_off_while_thinking or (reply.cut_off and bool(reply.reasoning))
