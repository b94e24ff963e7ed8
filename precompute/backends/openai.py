"""Any server that speaks OpenAI's chat API."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from threading import Lock

from missdiag_core.answers import TOO_LONG
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import notify
from precompute.backends.base import Backend, Call, FilteredReply, ModelInfo, Reply
from precompute.backends.chat_client import ChatClient, Crowded, Filtered, Unanswered
from precompute.backends.completion import Completion
from precompute.backends.traffic import Traffic

_EASY_QUESTION = Call("", ("Which is the larger number, 17 or 71? Reply with that number only.",))
_SMALLEST_BUDGET = 16
# No server has a window this small, so a lower count is a short prompt or a made-up figure.
_SMALLEST_CUT = 250
_OLLAMA_SMALLEST_DEFAULT = 2048
_MOST_CHARACTERS_PER_TOKEN = 6
# Tokens can merge where the filler joins the text, and a window is reported give or take a few.
_SLACK = 6
_PROBE_REPLY_TOKENS = 16


class OpenAIBackend(Backend):
    """Safe to share among threads.

    Whether a served model thinks is learnt from its replies, since not every model can be told not to.
    """

    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        self._client = ChatClient(model, self._warn)
        self._truncation = TruncationCheck()
        self._traffic = Traffic()
        self._seen_thinking = False
        self._seen_plain = False
        self._warned: set[str] = set()
        self._warning = Lock()

    def __call__(self, calls: Sequence[Call]) -> list[Reply]:
        threads = ThreadPoolExecutor(self.model.concurrency)
        try:
            replies = list(threads.map(self._reply_to, calls))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        if self.model.thinking and self._seen_plain and not self._seen_thinking:
            self._warn("shows no reasoning although thinking is on. Its server may need a switch in extra_body.")
        return replies

    def close(self) -> None:
        self._client.close()

    def _reply_to(self, call: Call) -> Reply:
        try:
            with suppress(Crowded), self._traffic.among_others():
                return self._ask(call)
            with self._traffic.alone():
                return self._ask(call)
        except Unanswered as problem:
            kind = FilteredReply if isinstance(problem, Filtered) else Reply
            return kind(self._prompt(call), status=problem.status, error=str(problem))

    def _ask(self, call: Call) -> Reply:
        began = time.perf_counter()
        completion, to_think = self._complete(call)
        self._check_length(call, completion)
        answer, reasoning = completion.answer, completion.reasoning
        if to_think and completion.cut_off and not completion.thought:
            # Where the template opens the reasoning and the server does not parse it, nothing marks it until it ends.
            answer, reasoning = "", answer
        if completion.thought and not answer.strip() and not completion.cut_off:
            advice = ". Check the server's reasoning parser" if reasoning else ""
            raise Unanswered(f"the reply is all reasoning and no answer{advice}")
        text = call.before_stop(answer)
        cut_off = completion.cut_off and text == answer
        if cut_off and completion.out_of_room:
            raise Unanswered("the prompt leaves too little of the server's window for its reply", TOO_LONG)
        return Reply(
            self._prompt(call),
            text,
            prompt_tokens=completion.prompt_tokens,
            reply_tokens=completion.reply_tokens,
            cut_off=cut_off,
            reasoning=reasoning,
            cut_off_while_thinking=cut_off and not text.strip() and (completion.thought or bool(to_think)),
            seconds=time.perf_counter() - began,
            sampled="temperature" in self._client.dialect.given_up,
        )

    def _complete(self, call: Call) -> tuple[Completion, int]:
        """The completion, and the tokens that it was given for thinking."""
        to_think = self.model.thinking_tokens
        # A server would look for stop strings in the reasoning too.
        roomy = replace(call, max_tokens=call.max_tokens + to_think, stop=())
        if self.model.thinking or self._seen_thinking:
            return self._observed(roomy), to_think

        plain = call if self._seen_plain else replace(call, stop=())
        first = self._observed(plain)
        if first.thought and (first.cut_off or plain.stop):
            return self._observed(roomy), to_think
        out_of_budget = first.cut_off and not first.out_of_room
        if out_of_budget and not self._seen_plain and (longer := self._if_reasoning(roomy)):
            return longer, to_think
        return first, 0

    def _if_reasoning(self, roomy: Call) -> Completion | None:
        """A cut-off text may be reasoning with no opening tag, which only its end would show. None if it is not."""
        try:
            longer = self._observed(roomy)
            if longer.cut_off and not (self._seen_thinking or self._seen_plain):
                self._observed(replace(_EASY_QUESTION, max_tokens=roomy.max_tokens))
        except Unanswered as problem:
            if problem.status == TOO_LONG:
                return None
            raise
        # While no reply has ended, it counts as reasoning: that fails loudly, where an answer would be misread.
        return longer if self._seen_thinking or not self._seen_plain else None

    def _observed(self, call: Call) -> Completion:
        """Sends the call, and notes what the reply shows about the model."""
        completion = self._within_window(call)
        if ending := completion.unknown_ending:
            self._warn(f"ends replies for the unknown reason {self._client.describe(ending)!r}. They count as whole.")
        if completion.thought:
            self._seen_thinking = True
            if not self.model.thinking:
                self._warn(f"cannot be told not to think, so it gets {self.model.thinking_tokens:,} tokens for that.")
        elif not completion.cut_off:
            self._seen_plain = True
        return completion

    def _within_window(self, call: Call) -> Completion:
        """Some servers refuse a budget that does not fit, however short the reply. Then a smaller one is sought.

        Each words its limit in another way, and some give only a bound, so the room is found by trying.
        """
        budget, refused = call.max_tokens, 0
        cut: Completion | None = None
        too_small = 0
        while True:
            try:
                completion = self._client.complete(replace(call, max_tokens=budget))
            except Unanswered as problem:
                if problem.status != TOO_LONG or (not cut and budget <= _SMALLEST_BUDGET):
                    raise
                refused = budget
            else:
                if not (refused and completion.cut_off) or completion.out_of_room:
                    return completion
                cut, too_small = completion, budget
            if cut and refused - too_small <= max(1, too_small // 16):
                return replace(cut, out_of_room=True)
            budget = (too_small + refused) // 2 if cut else max(budget // 4, _SMALLEST_BUDGET)

    def _check_length(self, call: Call, completion: Completion) -> None:
        """Only the server can count tokens, so a prompt is found too long after it has been answered."""
        if self.model.max_prompt_tokens and completion.answer and not completion.prompt_tokens:
            raise MissDiagError(
                f"{self.model.base_url} gives no token counts, so max_prompt_tokens cannot be kept. Leave it unset."
            )
        if error := self.model.overflow(completion.prompt_tokens, completion.reply_tokens):
            raise Unanswered(error, TOO_LONG)
        if self._truncation.is_doubtful(call, completion) and self._was_cut(call, completion):
            advice = "Give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            self._warn(f"is served with too small a window, and the server cuts prompts to fit. {advice}.")
            raise Unanswered(f"the server cut the prompt to fit its window. {advice}", TOO_LONG)

    def _was_cut(self, call: Call, completion: Completion) -> bool:
        try:
            probed = self._client.complete(self._truncation.probe(call, completion))
        except Unanswered as problem:
            if problem.status == TOO_LONG:
                return False  # a server that says so does not cut
            raise
        return self._truncation.was_cut(completion, probed)

    def _prompt(self, call: Call) -> str:
        messages = self._client.dialect.messages(call)
        return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)

    def _warn(self, about_model: str) -> None:
        with self._warning:
            if about_model not in self._warned:
                self._warned.add(about_model)
                notify(f"{self.model.name} {about_model}")


class TruncationCheck:
    """Notices that a server has cut a prompt without saying so, as Ollama does.

    Ollama drops the oldest turns, then the start of what is left, and more when the reply fills its window. The only
    trace is in the token counts. We lack the model's tokenizer, so a count alone proves nothing. A doubtful prompt is
    sent again, with filler in its oldest turn to stand for the reply: unless the count grows as much, text was lost.
    """

    def __init__(self) -> None:
        self._fits = _OLLAMA_SMALLEST_DEFAULT

    def is_doubtful(self, call: Call, completion: Completion) -> bool:
        """Whether the counts leave room for a cut."""
        count = completion.prompt_tokens
        if count < _SMALLEST_CUT:
            return False
        # A cut leaves at least half of the window.
        if completion.from_ollama and count + completion.reply_tokens >= self._fits // 2 - _SLACK:
            return True
        # Behind a proxy, or on another server: too few tokens for the text, or just as many as a window has.
        characters = len(call.instructions) + sum(map(len, call.turns))
        return characters > _MOST_CHARACTERS_PER_TOKEN * count or (count + _SLACK) % 1024 <= 2 * _SLACK

    def probe(self, call: Call, completion: Completion) -> Call:
        """The call again, longer by at least the tokens of its reply."""
        filler = "".join(islice(cycle([" x", " q", " z"]), completion.reply_tokens + 2 * _SLACK))
        return replace(call, turns=(call.turns[0] + filler, *call.turns[1:]), max_tokens=_PROBE_REPLY_TOKENS, stop=())

    def was_cut(self, completion: Completion, probed: Completion) -> bool:
        """Takes the response to a call, and that to its probe."""
        if 0 < probed.prompt_tokens < completion.prompt_tokens + completion.reply_tokens + _SLACK:
            return True
        self._fits = max(self._fits, probed.prompt_tokens)
        return False
