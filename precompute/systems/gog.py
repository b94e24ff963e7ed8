"""Generate-on-Graph: an agent that thinks, searches, and may invent the triples that the graph lacks."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pydantic import Field

from missdiag_core.answers import ABSTAINED
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import normalise
from missdiag_core.scoring.replies import ReplyReader, wording
from missdiag_core.scoring.replies.items import without_bullet
from precompute.llm import schemas
from precompute.llm import shared_prompts as shared
from precompute.llm.forms import Form
from precompute.llm.graph import Facts, Graph, closest
from precompute.llm.model import Model, ModelAnswer
from precompute.llm.options import Options
from precompute.llm.parsing import commits, skim
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from
from precompute.llm.prompt import Prompt
from precompute.llm.schemas import STRING, STRINGS, Shape, answer_passage

_RECALL = "none of these"
_UNKNOWNS, _POOL_SHOWN = 3, 10

_START = {"question": shared.QUESTION, "entities": "Orvale Ferry"}
_SEARCHED = f"Thought: I need the ferry's operator.\nAction: Search[Orvale Ferry]\nObservation:\n{shared.OPERATOR_FACT}"
_IN_VAIN = f"{_SEARCHED}\nThought: I need its founder.\nAction: Search[Tessick Lines]\nObservation:\n(none)"
_RECALLED = (
    f"{_IN_VAIN}\nThought: The graph lacks the founder.\nAction: Generate[founder of Tessick Lines]\n"
    f"Observation:\n{shared.FOUNDER_FACT}"
)

ACT = Prompt(
    "think and act",
    "Answer the question step by step with an incomplete knowledge graph, one action at a time: Search, to look up "
    "entities that you have seen; Generate, to recall facts that the graph lacks; or Finish, to give the answers.",
    "{so_far}\nQuestion: {question}\nAction:",
    (
        (_START | {"so_far": "(nothing)"}, "Thought: I need the ferry's operator.\nAction: Search[Orvale Ferry]"),
        (_START | {"so_far": _RECALLED}, "Thought: The founder is known now.\nAction: Finish[Mirela Dunhaven]"),
        (
            _START | {"so_far": _IN_VAIN},
            "Thought: The graph lacks the founder.\nAction: Generate[founder of Tessick Lines]",
        ),
    ),
)
IMAGINE = Prompt(
    "imagine a run",
    "No knowledge graph is at hand. Write the thoughts, searches and observations that would answer the question, "
    "from your own knowledge.",
    "Question: {question}\nAction:",
    ((_START, f"{_SEARCHED}\nThought: I recall its founder.\nAction: Finish[Mirela Dunhaven]"),),
)
PICK_ACTION = Prompt(
    "think and act",
    "The facts do not answer the question yet. Pick the entity to look up next, or choose to recall a missing fact.",
    "Question: {question}\nWhich of these should be looked up next?\nOPTIONS:\n{options}",
)
RELATIONS = Prompt(
    "pick relations",
    "Pick the relations of the entity that best serve the thought, at most as many as the limit. "
    f"{shared.INCOMING_NOTE}",
    "{thought}\nWhich property of {entity} does this mention?\nOPTIONS:\n{options}",
    (
        (
            {
                "thought": "I need the operator.",
                "entity": "Orvale Ferry",
                "limit": "3",
                "options": shared.RELATION_OPTIONS,
            },
            "operator",
        ),
    ),
)
GENERATE_TRIPLES = Prompt(
    "generate triples",
    "Write the missing facts, recalled or inferred from the known ones.",
    "{facts}\nWrite as head | relation | tail: {missing}",
    (
        (
            {"missing": "founder of Tessick Lines", "facts": shared.OPERATOR_FACT},
            "Tessick Lines | founded by | Mirela Dunhaven",
        ),
    ),
)
GENERATE_TAIL = Prompt(
    "generate triples",
    "The facts are incomplete. Recall or infer the missing entity.",
    "{facts}\nQuestion: {missing}",
)
VERIFY = Prompt(
    "verify triples",
    "These facts were recalled from memory. Pick those that are likely to be true.",
    "{missing}\nWhich is true?\nOPTIONS:\n{options}",
)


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


def _action_form(reader: ReplyReader) -> Form[Action]:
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


@dataclass
class Turn:
    action: Action
    observation: Facts
    discovered: list[str] = field(default_factory=list)
    """The entities first seen in this turn."""
    invented: list[Edge] = field(default_factory=list)


class GenerateOnGraphSettings(PipelineSettings):
    depth: int = Field(6, ge=1)
    width: int = Field(3, ge=1)
    """Relations followed from each entity."""
    triples_per_relation: int = Field(5, ge=1)
    verify: bool = False
    """Ask the model which of its invented triples to keep."""


class GenerateOnGraph(Pipeline[GenerateOnGraphSettings]):
    settings_type = GenerateOnGraphSettings
    usual_calls = 2.8
    default_examples = 3

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        turns: list[Turn] = []
        unknowns = 0
        for _ in range(self.settings.depth):
            action = await (_select_action if model.ranks else _write_action)(graph, model, turns)
            if action is None:
                return await _fall_back(graph, model, "parse_failure")
            if isinstance(action, ModelAnswer):
                if action.text.strip() and action.own.state != ABSTAINED:
                    return Outcome(action, _grounds(graph, action, turns))
                unknowns += 1
                while turns and turns[-1].action.verb == GENERATE:
                    turns.pop()
                if unknowns == _UNKNOWNS or not turns:
                    return await _fall_back(graph, model, "closed_book")
                action = Action(turns[-1].action.thought, SEARCH, graph.names(turns[-1].discovered))
            act = self._search if action.verb == SEARCH else self._generate
            turns.append(await act(graph, model, action, turns))
        return await _fall_back(graph, model, "budget")

    async def _search(self, graph: Graph, model: Model, action: Action, turns: list[Turn]) -> Turn:
        hops = []
        seen = {*graph.sources, *(node for turn in turns for node in turn.discovered)}
        for name in _entities(graph, action.items, seen):
            nodes = graph.by_name.get(normalise(name), [])
            roles = graph.roles(nodes)
            fields = {"thought": action.thought, "entity": name, "limit": str(self.settings.width)}
            picked = list(roles)
            if not model.ranks or len(picked) > self.settings.width:
                picked = await model.choose(RELATIONS, fields, picked, at_most=self.settings.width, fill=True)
            for role in picked:
                hops += graph.sample(graph.hops(nodes, roles[role]), self.settings.triples_per_relation)
        discovered = list(dict.fromkeys(hop.far for hop in hops if hop.far not in seen))
        return Turn(action, graph.facts(hop.edge for hop in hops), discovered)

    async def _generate(self, graph: Graph, model: Model, action: Action, turns: list[Turn]) -> Turn:
        """Invented triples are observed, and never join the graph or the pool of triples read."""
        missing, pool = " | ".join(action.items), _read(turns)
        nearest = closest(missing, [graph.write(graph.triples[edge]) for edge in pool], _POOL_SHOWN)
        fields = {"missing": missing, "facts": graph.facts(pool[index] for index in nearest)}
        if model.ranks:
            tails = (await model.answers(GENERATE_TAIL, fields, final=False)).own.answers
            invented = [("The question", "may be answered by", tail) for tail in tails]
        else:
            invented = await model.parsed(GENERATE_TRIPLES, fields, TRIPLES) or []
        if self.settings.verify:
            likely = await model.choose(VERIFY, {"missing": missing}, list(map(graph.write, invented)))
            invented = [triple for triple in invented if graph.write(triple) in likely]
        # A model that copies a fact that it was shown has not invented it.
        shown = {graph.triples[edge] for edge in pool}
        new = [triple for triple in invented if triple not in shown]
        model.trace.invented += [triple for triple in new if triple not in model.trace.invented]
        return Turn(action, Facts("\n".join(map(graph.write, invented)) or "(none)", ()), invented=new)


def _entities(graph: Graph, items: list[str], seen: set[str]) -> list[str]:
    """The names to look up. A query such as "Norway capital" stands for the entities seen so far that it mentions."""
    known = Options(graph.names(seen))
    names = (
        [item] if normalise(item) in graph.by_name else [each.text for each in known.mentions(item)] for item in items
    )
    return list(dict.fromkeys(name for found in names for name in found))


def _read(turns: list[Turn]) -> list[int]:
    return list(dict.fromkeys(edge for turn in turns for edge in turn.observation.edges))


def _grounds(graph: Graph, said: ModelAnswer, turns: list[Turn]) -> str:
    """The exit. After an invention, only answers that the graph gave and the invention did not count as evidence."""
    read = {normalise(term) for edge in _read(turns) for term in graph.triples[edge][::2]}
    made_up = {normalise(term) for turn in turns for triple in turn.invented for term in triple[::2]}
    answers = set(map(normalise, said.own.answers))
    if made_up and not answers <= read - made_up:
        return "invented"
    return "evidence" if read else "closed_book"


def _start(graph: Graph) -> dict[str, str]:
    return {"question": graph.question, "entities": "; ".join(graph.names(graph.sources))}


async def _write_action(graph: Graph, model: Model, turns: list[Turn]) -> Action | ModelAnswer | None:
    """The next action, or what the model says as it finishes; None if its reply cannot be read."""
    transcript = "\n".join(f"{turn.action}\nObservation:\n{turn.observation}" for turn in turns)
    fields = _start(graph) | {"so_far": Facts(transcript or "(nothing)", _read(turns))}
    action = await model.parsed(model.instructed(ACT), fields, _action_form(graph.reader), stop=["Observation:"])
    return model.said(action.passage) if action and action.verb == FINISH else action


async def _select_action(graph: Graph, model: Model, turns: list[Turn]) -> Action | ModelAnswer:
    """For a model that cannot write actions: it chooses among those that are open, with the question as its thought."""
    if not turns:
        return Action(graph.question, SEARCH, graph.names(graph.sources))
    lines = dict.fromkeys(line for turn in turns for line in turn.observation.splitlines() if line != "(none)")
    fields = {"question": graph.question, "facts": Facts("\n".join(lines) or "(none)", _read(turns))}
    if turns[-1].action.verb == GENERATE:
        return await model.answers(shared.ANSWER, fields)
    if lines and (said := await model.answers_if_enough(shared.ENOUGH, fields, shared.ANSWER)):
        return said
    searched = {name for turn in turns for name in turn.action.items}
    found = (node for turn in turns for node in turn.discovered if not graph.is_literal(node))
    unsearched = [name for name in graph.names(found) if name not in searched]
    choice = await model.choose(PICK_ACTION, {"question": graph.question}, [*unsearched, _RECALL], at_most=1)
    return Action(graph.question, *((GENERATE, [graph.question]) if choice == [_RECALL] else (SEARCH, choice)))


async def _fall_back(graph: Graph, model: Model, exit_taken: str) -> Outcome:
    """As upstream: the transcript is thrown away, and the model imagines its own observations."""
    if model.ranks:
        return Outcome(await answer_from(graph, model, []), exit_taken)
    return Outcome(await model.answers(IMAGINE, _start(graph), IMAGINED_RUN, room=2), exit_taken)
