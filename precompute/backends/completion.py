"""Reading a chat server's response."""

from dataclasses import dataclass
from typing import Any

from precompute.backends.reasoning import split_reasoning

_OUT_OF_ROOM = ("length", "model_length", "max_tokens")
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource")
# End tokens and empty reasoning are counted, and leave no text.
_UNSEEN_TOKENS = 8


@dataclass(frozen=True)
class Completion:
    answer: str
    reasoning: str
    thought: bool
    """Whether the model reasoned. Some servers do not show what."""
    cut_off: bool
    prompt_tokens: int
    """0 where the server gives no counts."""
    reply_tokens: int
    from_ollama: bool
    fault: str | None
    """Why this is not the model's answer at all."""


SPENT_ON_THINKING = Completion("", "", True, True, prompt_tokens=0, reply_tokens=0, from_ollama=False, fault=None)
"""Stands for the error with which OpenAI may report that hidden reasoning took the whole budget."""


def read_completion(response: Any) -> Completion:
    """Takes parsed JSON. Raises AttributeError, LookupError, TypeError or ValueError if it has another shape."""
    choice, usage = response["choices"][0], response.get("usage") or {}
    message, ending = choice["message"], choice.get("finish_reason")
    content = message.get("content")
    parts = split_reasoning(_text(content))
    apart = _text(message.get("reasoning_content") or message.get("reasoning")) or _thinking_parts(content)
    reasoning = "\n".join(filter(None, [apart.strip(), parts.reasoning]))

    reply_tokens = int(usage.get("completion_tokens") or 0)
    counted = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    # A token is at least a byte, so more tokens than bytes means that some were held back.
    hidden = counted > _UNSEEN_TOKENS or reply_tokens > len(_text(content).encode()) + _UNSEEN_TOKENS

    fault = None
    if ending == "content_filter":
        fault = "the server's content filter withheld the reply"
    elif refusal := _text(message.get("refusal")):
        fault = f"the server withheld the reply: {refusal}"
    elif ending in _BROKEN_OFF:
        fault = f"the server broke off the reply ({ending})"
    return Completion(
        answer=parts.answer,
        reasoning=reasoning,
        thought=bool(reasoning) or parts.unfinished or hidden,
        cut_off=ending in _OUT_OF_ROOM,
        prompt_tokens=int(usage.get("prompt_tokens") or 0),
        reply_tokens=reply_tokens,
        from_ollama=response.get("system_fingerprint") == "fp_ollama",
        fault=fault,
    )


def _text(content: Any) -> str:
    """Content is a string, a list of typed parts, or null. Half a character could not be stored."""
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if part.get("type") == "text")
    return (content or "").encode(errors="replace").decode()


def _thinking_parts(content: Any) -> str:
    return "".join(_text(part.get("thinking")) for part in content) if isinstance(content, list) else ""
