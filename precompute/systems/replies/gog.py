"""Generate-on-Graph's replies: a thought with an action, invented triples, and a whole imagined run."""

import re
from functools import partial
from typing import Any, NamedTuple

from missdiag_core.protocol.graph import Edge
from missdiag_core.scoring.replies import ReplyReader, wording
from missdiag_core.scoring.replies.items import without_bullet
from precompute.llm import schemas
from precompute.llm.forms import Form
from precompute.llm.parsing import commits, skim
from precompute.llm.schemas import STRING, STRINGS, Shape, answer_passage

SEARCH, GENERATE, FINISH = VERBS = "Search", "Generate", "Finish"

_VERB = r"(?P<verb>Search|Generate|Finish)[*`]{0,2}"
_BRACKETED = r"[ \t]?\[(?P<argument>(?:[^\[\]]|\[[^\[\]]{0,300}\]){0,4000})\]"
_ACTION_LABEL = r"\bAction(?: ?\d+)?\**:[\s*`]{0,8}"
# In order of trust. A verb in the middle of a thought is a plan, and is not obeyed.
_ACTIONS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rf"{_ACTION_LABEL}{_VERB}{_BRACKETED}",
        rf"{_ACTION_LABEL}{_VERB}(?:[ \t]?\(|:? (?:for )?)(?P<argument>[^\[\n]{{1,1000}}?)\)?[ .]?\n",
        rf"^[ *`>-]{{0,4}}{_VERB}{_BRACKETED}",
        rf"\b{_VERB}{_BRACKETED}\W{{0,8}}\Z",
    )
]
_FINISHES = re.compile(rf"\bFinish\**{_BRACKETED}", re.IGNORECASE)
_OBSERVATION = re.compile(r"^\W{0,4}Observation(?: ?\d+)?\**:", re.IGNORECASE | re.MULTILINE)
_LABELS = re.compile(r"\**\b(?:Thought|Action) ?\d*\**:\**")
_SAYS_ANSWER = re.compile(r"\banswers?\W{0,2}(?::| is\b| are\b)", re.IGNORECASE)


class Action(NamedTuple):
    thought: str
    verb: str
    items: list[str]
    passage: str = ""
    """For Finish: the text that holds the answers."""

    def __str__(self) -> str:
        return f"Thought: {self.thought}\nAction: {self.verb}[{' | '.join(self.items)}]"


def action(reader: ReplyReader) -> Form[Action]:
    """One thought and one action. `reader` must know the retained names only, since a search follows from it."""
    return Form(
        "Reply with one line 'Thought: ...' and one line 'Action: ...'. The action is Search[entity | entity], "
        "Generate[what is missing] or Finish[answer | answer]. If you cannot tell, Finish[unknown].",
        partial(_action, reader=reader),
        Shape(
            'Reply in JSON, with a "thought", an "action", and its "arguments": the entities, what is missing, or the '
            "answers. If you cannot tell, Finish with no arguments.",
            {"thought": STRING, "action": {**STRING, "enum": list(VERBS)}, "arguments": STRINGS},
            partial(_action_from_json, reader=reader),
            _action_example,
        ),
    )


def _action(text: str, cut_off: bool, reader: ReplyReader) -> Action | None:
    # What follows an observation of the model's own making was never asked for.
    text = _OBSERVATION.split(text)[0]
    ended = text if cut_off else f"{text}\n"
    found = next((found for pattern in _ACTIONS if (found := pattern.search(ended))), None)
    if found is None:
        answered = not cut_off and _SAYS_ANSWER.search(text) and commits(reader, text)
        return Action("", FINISH, skim(reader, text).answers, text) if answered else None
    thought = " ".join(_LABELS.sub("", text[: found.start("verb")]).split()).strip("*` ")
    verb, argument = found["verb"].capitalize(), found["argument"].strip()
    if argument.count("(") > argument.count(")"):
        argument += ")"
    if verb == GENERATE:
        return Action(thought, verb, [argument])
    # The mark tells the reader that all of this is the argument, however it is worded.
    passage = f"Answer: {argument or 'N/A'}"
    reading = skim(reader, passage)
    return Action(thought, verb, reading.answers or ([argument] if verb == SEARCH else []), passage)


def _action_from_json(value: dict[str, Any], reader: ReplyReader) -> Action | None:
    if value["action"] not in VERBS:
        raise ValueError(value["action"])
    passage = answer_passage(value["arguments"])
    items = value["arguments"] if value["action"] == GENERATE else skim(reader, passage).answers
    return Action(" ".join(value["thought"].split()), value["action"], items, passage)


def _action_example(text: str) -> dict[str, Any]:
    ((thought, verb, argument),) = re.findall(r"Thought: (.*)\nAction: (\w+)\[(.*)\]", text)
    return {"thought": thought, "action": verb, "arguments": argument.split(" | ")}


def _triples(text: str, cut_off: bool) -> list[Edge] | None:
    lines = [without_bullet(line) for line in text.splitlines()[: -1 if cut_off else None]]
    lines = [line.replace("**", "").strip(" `|").removesuffix(".") for line in lines if not line.endswith(":")]
    lines = [line[1:-1] if line.startswith("(") and line.endswith(")") else line for line in lines]
    triples = [triple for line in lines for triple in _in_line(re.split(r"\t|\||->|→", line))]
    # A sentence can have two commas, so they count only where no line has a better separator.
    triples = triples or _in_plain_rows(lines, ";") or _in_plain_rows(lines, ",")
    if triples:
        return list(dict.fromkeys(triples))
    return [] if not cut_off and (wording.is_no_answer(text) or wording.declines(text)) else None


def _in_plain_rows(lines: list[str], separator: str) -> list[Edge]:
    """The lines of three parts whose ends are names."""
    rows = ([part.strip() for part in line.split(separator)] for line in lines)
    plain = (row for row in rows if len(row) == 3 and not any(map(wording.is_sentence, row[::2])))
    return [triple for row in plain for triple in _in_line(row)]


def _in_line(pieces: list[str]) -> list[Edge]:
    """One triple, a chain of them, or "capital of Norway -> Oslo"."""
    parts = [piece.strip() for piece in pieces]
    if not all(part.strip("-: ") for part in parts) or parts[0].lower() == "head":
        return []
    if len(parts) == 2 and " of " in parts[0]:
        relation, _, head = parts[0].partition(" of ")
        return [(head, relation.lower(), parts[1])]
    return list(zip(parts[::2], parts[1::2], parts[2::2], strict=False)) if len(parts) % 2 else []


_ENDS = ("head", "relation", "tail")
TRIPLES = Form(
    "Write one a line, as head | relation | tail.",
    _triples,
    Shape(
        'Reply in JSON, with a "head", a "relation" and a "tail" for each of the "triples".',
        {"triples": schemas.array(schemas.record(dict.fromkeys(_ENDS, STRING)), most=10)},
        lambda value: list(dict.fromkeys((each["head"], each["relation"], each["tail"]) for each in value["triples"])),
        lambda text: {"triples": [dict(zip(_ENDS, text.split(" | "), strict=True))]},
    ),
)


def _finish(text: str, cut_off: bool) -> str | None:
    """The first Finish that is an action, else the last that is mentioned, else an answer that is marked as one."""
    acted = (found for found in _ACTIONS[0].finditer(text) if found["verb"].capitalize() == FINISH)
    if found := next(acted, None) or next(reversed(list(_FINISHES.finditer(text))), None):
        return f"Answer: {found['argument'].strip() or 'N/A'}"
    # The names of an imagined search are no answers.
    return text if _SAYS_ANSWER.search(text) or not _LABELS.search(text) else None


def _run_example(text: str) -> dict[str, Any]:
    steps, _, answers = text.rpartition("\nAction: Finish[")
    return {"steps": steps, "answers": answers.removesuffix("]").split(" | ")}


IMAGINED_RUN = Form(
    "End with Finish[answer | answer].",
    _finish,
    Shape(
        'Reply in JSON, with all of that in "steps", and the name of each answer in "answers".',
        {"steps": STRING, "answers": STRINGS},
        lambda value: answer_passage(value["answers"]),
        _run_example,
    ),
)
