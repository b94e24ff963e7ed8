"""The forms that a reply is asked to take, as text or as JSON, each with the way to read it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from precompute.llm import parsing, schemas
from precompute.llm.options import Options
from precompute.llm.schemas import BOOLEAN, STRING, STRINGS, Parsed, Shape


@dataclass(frozen=True)
class Form(Generic[Parsed]):
    request: str
    """The sentences that ask for it, after the prompt's task."""
    read: Callable[[str, bool], Parsed | None]
    """From a reply without its reasoning, and whether it was cut off. None means that it cannot be read."""
    shape: Shape[Parsed] | None = None
    """Its counterpart in `schema` mode. Free text has none."""


FREE_TEXT: Form[str] = Form("", lambda text, _: text or None)

# The forms that end in answers give the passage that holds them. Reading that is the reader's job.
ANSWERS: Form[str] = Form(
    "Reply with the answer's name only. Put | between several answers.",
    lambda text, _: text,
    Shape(
        'Reply in JSON, with the name of each answer in "answers".',
        {"answers": STRINGS},
        lambda value: schemas.answer_passage(value["answers"]),
        lambda text: {"answers": text.split(" | ")},
    ),
)
VERDICT_AND_REASON: Form[tuple[bool, str]] = Form(
    "Reply with Yes or No, and then the reason in one sentence.",
    parsing.parse_verdict,
    Shape(
        'Reply in JSON, with "verdict" true or false, and "reason" in one sentence.',
        {"verdict": BOOLEAN, "reason": STRING},
        lambda value: (value["verdict"], value.get("reason", "")),
        lambda text: {"verdict": text.startswith("Yes"), "reason": text.partition(". ")[2]},
    ),
)


def sufficiency(read: Callable[[str, bool], tuple[bool, str] | None]) -> Form[tuple[bool, str]]:
    """Whether enough is known and, if so, the passage with the answers."""

    def example(text: str) -> dict[str, Any]:
        answers = text.partition("Answer: ")[2]
        return {"enough": bool(answers), "answers": answers.split(" | ") if answers else []}

    return Form(
        "Reply with No, or with Yes and then 'Answer:' and the answer's name. Put | between several answers.",
        read,
        Shape(
            'Reply in JSON, with "enough" true or false and, if it is true, the name of each answer in "answers".',
            {"enough": BOOLEAN, "answers": STRINGS},
            lambda value: (value["enough"], schemas.answer_passage(value["answers"]) if value.get("answers") else ""),
            example,
        ),
    )


def choice(options: Sequence[str], at_most: int | None, may_decline: bool) -> Form[list[str]]:
    """Some of `options`, best first."""
    allowed = schemas.Allowed(options)
    if at_most == 1:
        request = "Reply with the one chosen option only, copied exactly"
    else:
        request = "Reply with the chosen options only, copied exactly, with | between them"
    most = min(at_most or len(options), len(options))
    return Form(
        f"{request}, or with: none" if may_decline else f"{request}.",
        partial(parsing.parse_choices, options=Options(options)),
        Shape(
            'Reply in JSON, with the chosen options in "chosen", best first' + (", or none." if may_decline else "."),
            {"chosen": schemas.array(allowed.schema, 0 if may_decline else 1, most)},
            lambda value: allowed.among(value["chosen"]),
            lambda text: {"chosen": text.split(" | ")},
        ),
    )


def scores(options: Sequence[str], at_most: int | None) -> Form[dict[str, float]]:
    """A score for some of `options`."""
    allowed = schemas.Allowed(options)
    # Left free, a number can run on until the tokens are used up.
    score = {"type": "number", "enum": [0, *(step / 20 for step in range(1, 20)), 1]}
    entry = schemas.record({"option": allowed.schema, "score": score})

    def read(value: dict[str, Any]) -> dict[str, float] | None:
        found: dict[str, float] = {}
        for each in value["scores"]:
            for option in allowed.among([each["option"]]) or ():
                found.setdefault(option, max(0.0, float(each["score"])))
        return found or None

    def example(text: str) -> dict[str, Any]:
        pairs = re.findall(r"(.+) = (.+)", text)
        return {"scores": [{"option": option, "score": float(score)} for option, score in pairs]}

    return Form(
        "Reply with one line per option that you score, as: option = score",
        partial(parsing.parse_scores, options=Options(options)),
        Shape(
            'Reply in JSON, with an "option" and its "score" for each of the "scores".',
            {"scores": schemas.array(entry, 1, min(at_most or len(options), len(options)))},
            read,
            example,
        ),
    )
