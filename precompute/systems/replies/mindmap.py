"""MindMap's reply in three parts, of which only one gives answers."""

import re
from typing import Any

from missdiag_core.scoring.replies import wording
from precompute.llm.forms import Form
from precompute.llm.schemas import STRING, STRINGS, Shape, answer_passage

# An indented "Answer:" is a leaf of the tree.
_HEADING = r"^(?! {2})[#*\d. ]{0,8}(?:part \d\W{1,3})?"
_PART = re.compile(
    rf"(?:(?:{_HEADING}|(?<=\w\. ))(?P<answer>(?:final )?answers?)"
    rf"|(?:{_HEADING}|(?<=\s)\**)(?:inference |reasoning |decision )?(?:chain|tree))\**(?::|[ \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_CLOSING_ANSWER = re.compile(r"^\S[^\n]{0,300}\banswers?\b", re.IGNORECASE | re.MULTILINE)


def _answer_part(text: str, cut_off: bool) -> str | None:
    """The part so labelled, wherever it comes; else a closing line that speaks of the answer; else what precedes."""
    parts = list(_PART.finditer(text))
    if not parts:
        return text
    ends = [*(part.start() for part in parts[1:]), len(text)]
    if answers := [text[part.start() : end] for part, end in zip(parts, ends, strict=True) if part["answer"]]:
        return answers[-1] if "final" in answers[-1][:30].lower() else answers[0]
    if closing := list(_CLOSING_ANSWER.finditer(text, parts[-1].end())):
        return text[closing[-1].start() :]
    # In a reply that was cut off, the answer may have been about to come last.
    before = text[: parts[0].start()].strip()
    return None if cut_off and wording.is_sentence(before) else before or None


def _example(text: str) -> dict[str, Any]:
    _, answers, chain, tree = (part.strip() for part in re.split(r"(?:Answer|Chain|Tree):", text))
    return {"answers": answers.split(" | "), "chain": chain, "tree": tree}


_CHAIN = "with the steps that lead to it, citing the evidence by number"
_TREE = "with a small decision tree whose branches are tagged with their evidence"
THREE_PARTS = Form(
    f"Reply in three parts. 'Answer:' with the answer's name only, and | between several. 'Chain:' {_CHAIN}. "
    f"'Tree:' {_TREE}.",
    _answer_part,
    Shape(
        f'Reply in JSON: "answers" with the name of each answer, "chain" {_CHAIN}, and "tree" {_TREE}.',
        {"answers": STRINGS, "chain": STRING, "tree": STRING},
        lambda value: answer_passage(value["answers"]),
        _example,
    ),
)
