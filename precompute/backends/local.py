"""What backends that hold the weights share: prompts to tokens, the length check, and tokens to replies."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from missdiag_core.answers import TOO_LONG
from precompute.backends.base import Backend, Call, ModelInfo, Reply

Tokens = list[int]


@dataclass(frozen=True)
class Job:
    call: Call
    prompt: Tokens
    options: list[Tokens]
    """Each ends with the end-of-reply token, so that `country` does not score for `country of origin`."""


class Vocabulary:
    """A transformers tokenizer, with the model's way of laying out a conversation."""

    def __init__(self, model: ModelInfo) -> None:
        from transformers import AutoTokenizer, GenerationConfig

        self.tokenizer: Any = AutoTokenizer.from_pretrained(model.folder)
        self._chat = bool(self.tokenizer.chat_template) and not model.encoder_decoder
        self._encoder_decoder = model.encoder_decoder
        self._system_role = self._chat and self._keeps_system_role()
        try:
            declared = GenerationConfig.from_pretrained(model.folder).eos_token_id
        except OSError:
            declared = None
        ends = [self.tokenizer.eos_token_id, *(declared if isinstance(declared, list) else [declared])]
        self.ends: Tokens = list(dict.fromkeys(end for end in ends if end is not None))

    def _keeps_system_role(self) -> bool:
        """Some templates raise on a system message, and some drop it."""
        probe = Call("instructions-probe", ("question",))
        try:
            return probe.instructions in self._apply_template(probe.messages())
        except Exception:  # a template may raise anything
            return False

    def _apply_template(self, messages: list[dict[str, str]]) -> str:
        # Llama's template prints today's date unless it is given one, which would change prompts overnight.
        return self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False, date_string="26 Jul 2024"
        )

    def render(self, call: Call) -> str:
        return self._apply_template(call.messages(self._system_role)) if self._chat else call.plain_text()

    def encode(self, prompt: str) -> Tokens:
        return self.tokenizer.encode(prompt, add_special_tokens=not self._chat, truncation=False)

    def encode_option(self, option: str) -> Tokens:
        text = option if self._chat or self._encoder_decoder else f" {option}"
        return [*self.tokenizer.encode(text, add_special_tokens=False), *self.ends[:1]]

    def decode(self, tokens: Tokens) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)


class LocalBackend(Backend):
    vocabulary: Vocabulary

    @abstractmethod
    def generate(self, jobs: Sequence[Job]) -> list[Tokens]:
        """Greedy replies without their end token, to jobs that share `max_tokens` and `stop`."""

    @abstractmethod
    def rank(self, jobs: Sequence[Job]) -> list[list[float]]:
        """The log-likelihood of each option of each job."""

    def __call__(self, calls: Sequence[Call]) -> list[Reply]:
        prompts = [self.vocabulary.render(call) for call in calls]
        replies: dict[int, Reply] = {}
        alike: defaultdict[tuple[object, ...], dict[int, Job]] = defaultdict(dict)
        for index, (call, prompt) in enumerate(zip(calls, prompts, strict=True)):
            job = Job(call, self.vocabulary.encode(prompt), list(map(self.vocabulary.encode_option, call.options)))
            if error := self._overflow(job):
                replies[index] = Reply(prompt, prompt_tokens=len(job.prompt), status=TOO_LONG, error=error)
            else:
                alike[bool(call.options), call.max_tokens, call.stop][index] = job
        for (ranked, *_), jobs in alike.items():
            if ranked:
                for (index, job), scores in zip(jobs.items(), self.rank(list(jobs.values())), strict=True):
                    replies[index] = Reply(prompts[index], scores=scores, prompt_tokens=len(job.prompt))
            else:
                for (index, job), tokens in zip(jobs.items(), self.generate(list(jobs.values())), strict=True):
                    replies[index] = self._generated(prompts[index], job, tokens)
        return [replies[index] for index in range(len(calls))]

    def has_stopped(self, call: Call, tokens: Tokens) -> bool:
        """Whether a reply in the making has reached one of its stop strings."""
        return bool(call.stop) and any(stop in self.vocabulary.decode(tokens[-16:]) for stop in call.stop)

    def _overflow(self, job: Job) -> str | None:
        room = 0 if self.model.encoder_decoder else max([job.call.max_tokens, *map(len, job.options)])
        limit = self.model.max_prompt_tokens
        if limit and len(job.prompt) + room > limit:
            return (
                f"a prompt of {len(job.prompt):,} tokens, with {room:,} for the reply, exceeds the limit of {limit:,}"
            )
        return None

    def _generated(self, prompt: str, job: Job, tokens: Tokens) -> Reply:
        whole = self.vocabulary.decode(tokens)
        text = job.call.before_stop(whole)
        cut_off = len(tokens) >= job.call.max_tokens and text == whole
        return Reply(prompt, text, prompt_tokens=len(job.prompt), reply_tokens=len(tokens), cut_off=cut_off)


def by_token_budget(jobs: Sequence[Job], budget: int) -> Iterator[list[int]]:
    """Positions of jobs of like length, so many at a time that their padded size stays within `budget`."""
    batch: list[int] = []
    rows = 0
    for index in sorted(range(len(jobs)), key=lambda index: len(jobs[index].prompt)):
        needed = max(1, len(jobs[index].options))
        if batch and (rows + needed) * len(jobs[index].prompt) > budget:
            yield batch
            batch, rows = [], 0
        batch.append(index)
        rows += needed
    if batch:
        yield batch
