"""A trace's steps in words, also for traces that earlier releases stored."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from missdiag_core.answers import Step, Trace
from missdiag_core.notices import count
from missdiag_core.store.reader import Exchange

_NOTHING = "(nothing)"
_SUFFICIENCY_STEPS = ("enough?", "read")
_VERDICT = re.compile(r"\b(yes|no)\b", re.IGNORECASE)
_BARE_NO = re.compile(r"\W*no\s*([^\w\s]|$)", re.IGNORECASE)
_RANKED_VERDICT = re.compile(r"yes = ([\d.]+) \| no = ([\d.]+)", re.IGNORECASE)
_OPTIONS = re.compile(r"options:((?:\n- .*)+)", re.IGNORECASE)


def cost_of(trace: Trace) -> str:
    """A step can take several calls: a ranked yes, say, and then the answer."""
    calls, unread = sum(len(step.calls) for step in trace.steps), sum(not step.parsed for step in trace.steps)
    return (
        f"{count(calls, 'call')} in {count(len(trace.steps), 'step')}{f', {unread:,} unreadable' * bool(unread)}; "
        f"{trace.prompt_tokens:,} tokens in, {trace.reply_tokens:,} out."
    )


def result_of(step: Step, exchanges: Sequence[Exchange]) -> str:
    """What a step came to, with a verdict as Yes or No however it was stored."""
    if step.result in ("yes", "no"):
        return step.result.capitalize()
    if _RANKED_VERDICT.fullmatch(step.result) and exchanges and len(scores := exchanges[0].scores) == 2:
        return f"{'Yes' if scores[0] > scores[1] else 'No'} ({step.result})"
    if step.result.startswith(("(True, ", "(False, ")):
        with suppress(ValueError, SyntaxError):
            verdict, reason = ast.literal_eval(step.result)
            return f"{'Yes' if verdict else 'No'}. {reason}".strip()
    if step.result != _NOTHING:
        return step.result
    # A No used to be stored as the empty list of answers that it led to.
    reply = exchanges[-1].text if exchanges else ""
    if step.name in _SUFFICIENCY_STEPS:
        said = _VERDICT.search(reply)
        return "Yes, but with no answer" if len(step.calls) > 1 or (said and said[0].lower() == "yes") else "No"
    return "No" if _BARE_NO.match(reply) else "none"


def options_of(step: Step, exchange: Exchange) -> list[str]:
    """The name of each of a ranking's scores. A trace that lacks them has them in its prompt, as a rule."""
    wanted = len(exchange.scores)
    if len(step.options) == wanted:
        return step.options
    if blocks := _OPTIONS.findall(exchange.prompt):
        # A chat template's end of turn follows the last option on its line.
        options = re.sub(r"(<\|[^|]*\|>|<end_of_turn>|</s>| ?\[/INST\]).*$", "", blocks[-1]).split("\n- ")[1:]
        if len(options) == wanted:
            return options
    elif wanted == 2 and "yes or no" in exchange.prompt.lower():
        return ["yes", "no"]
    return [f"option {number} (name not stored)" for number in range(1, wanted + 1)]
