"""Noticing that a server has cut a prompt without saying so, as Ollama does.

Ollama drops the oldest turns, then the start of what is left, and more when the reply fills its window. The only trace
is in the token counts. We lack the model's tokenizer, so a count alone proves nothing. A doubtful prompt is therefore
sent again, with filler in its oldest turn to stand for the reply: unless the count grows as much, text was lost.
"""

from dataclasses import replace
from itertools import cycle, islice

from precompute.backends.base import Call
from precompute.backends.completion import Completion

# No server has a window this small, so a lower count is a short prompt or a made-up figure.
_SMALLEST_CUT = 250
_OLLAMA_SMALLEST_DEFAULT = 2048
_MOST_CHARACTERS_PER_TOKEN = 6
# Tokens can merge where the filler joins the text, and a window is reported give or take a few.
_SLACK = 6
_PROBE_REPLY_TOKENS = 16


class TruncationCheck:
    """Chooses the prompts that are worth a second request, and reads its result."""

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
