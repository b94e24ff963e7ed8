"""Reading a chat server's response."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from precompute.backends.reasoning import split_reasoning
from precompute.backends.refusal import Cause, Refusal, read_refusal

# The reasons for which a reply ends. Gemini's are in capitals, or follow another, as in `content_filter: RECITATION`.
_FINISHED = re.compile(r"stop(_sequence)?|eos(_token)?|end(_turn)?|completed?", re.I)
_WINDOW_FULL = re.compile(r"model_length|context", re.I)
_BUDGET_SPENT = re.compile(r"length|max_\w*tokens|token_limit", re.I)
_WITHHELD = re.compile(r"filter|safety|recitation|block|prohibited|spii|refusal|sensitive|guardrail|language", re.I)
_BROKEN_OFF = re.compile(r"abort|error|cancel|time|resource|malformed|other|not_finished", re.I)
_HAS_ERROR = re.compile(r'"(error|detail)"(?!\s*:\s*null)')
# End tokens and empty reasoning are counted, and leave no text.
_UNSEEN_TOKENS = 8


@dataclass(frozen=True)
class Completion:
    answer: str
    reasoning: str
    thought: bool
    """Whether the model reasoned. Some servers do not show what."""
    cut_off: bool
    prompt_tokens: int = 0
    """0 where the server gives no counts."""
    reply_tokens: int = 0
    """With those of its reasoning."""
    out_of_room: bool = False
    """With `cut_off`: it was the server's window that ended the reply, before the call's budget did."""
    from_ollama: bool = False
    unknown_ending: str = ""
    """The server's reason for ending the reply, if it is none that we know."""


SPENT_ON_THINKING = Completion("", "", thought=True, cut_off=True)
"""Stands for the error with which OpenAI may report that hidden reasoning took the whole budget."""


def read_completion(body: str, headers: Mapping[str, str], budget: int) -> Completion:
    """Takes a response with the status 200. Raises `Refusal` if it holds anything but the model's own reply."""
    try:
        response = json.loads(body)
        choice = response["choices"][0]
        if error := response.get("error") or choice.get("error"):
            raise read_refusal(200, error, headers)
        return _completion(response, choice, budget)
    except (AttributeError, LookupError, TypeError, ValueError):
        if _HAS_ERROR.search(body):
            raise read_refusal(200, body, headers) from None
        raise Refusal("the server's response is not a chat completion", Cause.PASSING) from None


def _completion(response: Any, choice: Any, budget: int) -> Completion:
    ending = str(choice.get("finish_reason") or "")
    # OpenRouter maps the provider's reason to one of five, and gives the original too.
    for reason in (ending, str(choice.get("native_finish_reason") or "")):
        if _WITHHELD.search(reason):
            raise Refusal(f"the server's content filter withheld the reply ({reason})", Cause.CONTENT)
        if _BROKEN_OFF.search(reason):
            raise Refusal(f"the server broke off the reply ({reason})", Cause.PASSING)
    message, usage = choice["message"], response.get("usage") or {}
    if declined := _text(message.get("refusal")):
        raise Refusal(f"the server withheld the reply: {declined}", Cause.CONTENT)

    content = message.get("content")
    parts = split_reasoning(_text(content))
    apart = _text(message.get("reasoning_content") or message.get("reasoning")) or _thinking_parts(content)
    reasoning = "\n".join(filter(None, [apart.strip(), parts.reasoning]))

    prompt_tokens, listed, total = (int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total"))
    # Gemini counts its thinking in the total only.
    unlisted = max(0, total - prompt_tokens - listed) if prompt_tokens else 0
    reply_tokens = listed + unlisted
    counted = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or unlisted)
    # A token is at least a byte, so more tokens than bytes means that some were held back.
    hidden = counted > _UNSEEN_TOKENS or reply_tokens > len(_text(content).encode()) + _UNSEEN_TOKENS

    finished, window_full = bool(_FINISHED.fullmatch(ending)), bool(_WINDOW_FULL.search(ending))
    said_cut = window_full or bool(_BUDGET_SPENT.search(ending))
    cut_off = said_cut or (not finished and reply_tokens >= budget)
    # A model that chooses to say nothing still writes its end token.
    if not (parts.answer.strip() or cut_off) and (not finished or (prompt_tokens and not reply_tokens)):
        raise Refusal(f"the server gave an empty reply ({ending or 'no reason given'})", Cause.PASSING)
    # Servers stop a few tokens short of a budget.
    short_of_budget = 0 < reply_tokens < budget - max(_UNSEEN_TOKENS, budget // 16)
    return Completion(
        answer=parts.answer,
        reasoning=reasoning,
        thought=bool(reasoning) or parts.unfinished or hidden,
        cut_off=cut_off,
        prompt_tokens=prompt_tokens,
        reply_tokens=reply_tokens,
        out_of_room=window_full or (cut_off and short_of_budget),
        from_ollama=response.get("system_fingerprint") == "fp_ollama",
        unknown_ending="" if finished or said_cut else ending,
    )


def _text(content: Any) -> str:
    """Content is a string, a list of typed parts, or null. Half a character could not be stored."""
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if part.get("type") == "text")
    return (content or "").encode(errors="replace").decode()


def _thinking_parts(content: Any) -> str:
    return "".join(_text(part.get("thinking")) for part in content) if isinstance(content, list) else ""
