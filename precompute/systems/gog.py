"""Generate-on-Graph: an agent that thinks, searches, and may invent the triples that the graph lacks."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import Field

from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import normalise
from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Facts, Graph, closest, write_triple
from precompute.llm.model import Model
from precompute.llm.parsing import split_names
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from
from precompute.systems.prompts import gog as prompts

_ACTION = re.compile(r"\b(Search|Generate|Finish)\s*\[(.*)\]", re.IGNORECASE)
_FINISH = re.compile(r"\bFinish\s*\[(.*)\]", re.IGNORECASE)
_RECALL = "none of these"
_UNKNOWNS, _POOL_SHOWN = 3, 10


class Action(NamedTuple):
    thought: str
    verb: str
    items: list[str]

    def __str__(self) -> str:
        return f"Thought: {self.thought}\nAction: {self.verb}[{' | '.join(self.items)}]"


@dataclass
class Turn:
    action: Action
    observation: Facts
    discovered: list[str] = field(default_factory=list)
    """The entities first seen in this turn."""


class GenerateOnGraphSettings(PipelineSettings):
    depth: int = Field(6, ge=1)
    width: int = Field(3, ge=1)
    """Relations followed from each entity."""
    triples_per_relation: int = Field(5, ge=1)
    verify: bool = False
    """Ask the model which of its invented triples to keep."""


class GenerateOnGraph(Pipeline[GenerateOnGraphSettings]):
    settings_type = GenerateOnGraphSettings
    default_examples = 3

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        turns: list[Turn] = []
        unknowns = 0
        for _ in range(self.settings.depth):
            action = await (_select_action if model.ranks else _write_action)(graph, model, turns)
            if action is None:
                return await _fall_back(graph, model, "parse_failure")
            if action.verb == "Finish":
                if action.items:
                    return Outcome(action.items, "evidence" if _read(turns) else "closed_book")
                unknowns += 1
                while turns and turns[-1].action.verb == "Generate":
                    turns.pop()
                if unknowns == _UNKNOWNS or not turns:
                    return await _fall_back(graph, model, "closed_book")
                action = Action(turns[-1].action.thought, "Search", graph.names(turns[-1].discovered))
            act = self._search if action.verb == "Search" else self._generate
            turns.append(await act(graph, model, action, turns))
        return await _fall_back(graph, model, "budget")

    async def _search(self, graph: Graph, model: Model, action: Action, turns: list[Turn]) -> Turn:
        hops = []
        for name in action.items:
            nodes = graph.by_name.get(normalise(name), [])
            roles = graph.roles(nodes)
            fields = {"thought": action.thought, "entity": name, "limit": str(self.settings.width)}
            picked = list(roles)
            if not model.ranks or len(picked) > self.settings.width:
                picked = await model.choose(prompts.RELATIONS, fields, picked, at_most=self.settings.width, fill=True)
            for role in picked:
                hops += graph.sample(graph.hops(nodes, roles[role]), self.settings.triples_per_relation)
        seen = {*graph.sources, *(node for turn in turns for node in turn.discovered)}
        discovered = list(dict.fromkeys(hop.far for hop in hops if hop.far not in seen))
        return Turn(action, graph.facts(hop.edge for hop in hops), discovered)

    async def _generate(self, graph: Graph, model: Model, action: Action, turns: list[Turn]) -> Turn:
        """Invented triples are observed, and never join the graph or the pool of triples read."""
        missing, pool = " | ".join(action.items), _read(turns)
        nearest = closest(missing, [write_triple(graph.triples[edge]) for edge in pool], _POOL_SHOWN)
        fields = {"missing": missing, "facts": graph.facts(pool[index] for index in nearest)}
        if model.ranks:
            tails = await model.answers(prompts.GENERATE_TAIL, fields)
            invented = [("The question", "may be answered by", tail) for tail in tails]
        else:
            invented = await model.parsed(prompts.GENERATE, fields, lambda reply: _triples(reply.text)) or []
        if self.settings.verify:
            likely = await model.choose(prompts.VERIFY, {"missing": missing}, list(map(write_triple, invented)))
            invented = [triple for triple in invented if write_triple(triple) in likely]
        model.trace.invented += invented
        return Turn(action, Facts("\n".join(map(write_triple, invented)) or "(none)", ()))


def _read(turns: list[Turn]) -> list[int]:
    return list(dict.fromkeys(edge for turn in turns for edge in turn.observation.edges))


def _start(graph: Graph) -> dict[str, str]:
    return {"question": graph.question, "entities": "; ".join(graph.names(graph.sources))}


def _items(graph: Graph, argument: str) -> list[str]:
    names = split_names(argument, graph.by_name)
    return [name for name in names if normalise(name) != "unknown" or "unknown" in graph.by_name]


async def _write_action(graph: Graph, model: Model, turns: list[Turn]) -> Action | None:
    def parse(text: str) -> Action | None:
        if not (found := _ACTION.search(text)):
            return None
        thought = re.sub(r"\b(Thought|Action)\s*\d*:", "", text[: found.start()])
        return Action(" ".join(thought.split()), found[1].capitalize(), _items(graph, found[2]))

    transcript = "\n".join(f"{turn.action}\nObservation:\n{turn.observation}" for turn in turns)
    fields = _start(graph) | {"so_far": Facts(transcript or "(nothing)", _read(turns))}
    return await model.parsed(prompts.ACT, fields, lambda reply: parse(reply.text), stop=["Observation:"])


async def _select_action(graph: Graph, model: Model, turns: list[Turn]) -> Action:
    """For a model that cannot write actions: it chooses among those that are open, with the question as its thought."""
    if not turns:
        return Action(graph.question, "Search", graph.names(graph.sources))
    lines = dict.fromkeys(line for turn in turns for line in turn.observation.splitlines() if line != "(none)")
    fields = {"question": graph.question, "facts": Facts("\n".join(lines) or "(none)", _read(turns))}
    if turns[-1].action.verb == "Generate":
        return Action(graph.question, "Finish", await model.answers(shared.ANSWER, fields))
    if lines and (answers := await model.answers_if_enough(shared.ENOUGH, fields, shared.ANSWER)):
        return Action(graph.question, "Finish", answers)
    searched = {name for turn in turns for name in turn.action.items}
    found = (node for turn in turns for node in turn.discovered if not graph.is_literal(node))
    unsearched = [name for name in graph.names(found) if name not in searched]
    choice = await model.choose(prompts.PICK_ACTION, {"question": graph.question}, [*unsearched, _RECALL], at_most=1)
    return Action(graph.question, *(("Generate", [graph.question]) if choice == [_RECALL] else ("Search", choice)))


def _triples(text: str) -> list[Edge] | None:
    triples = []
    for line in text.splitlines():
        for separator in ("\t", "|", ";", ","):
            parts = [part.strip() for part in line.strip(" -*.()").split(separator)]
            if len(parts) == 3 and all(parts):
                triples.append((parts[0], parts[1], parts[2]))
                break
    return list(dict.fromkeys(triples)) or None


async def _fall_back(graph: Graph, model: Model, exit_taken: str) -> Outcome:
    """As upstream: the transcript is thrown away, and the model imagines its own observations."""
    if model.ranks:
        return Outcome(await answer_from(graph, model, []), exit_taken)

    def parse(text: str) -> list[str] | None:
        return _items(graph, found[1]) if (found := _FINISH.search(text)) else None

    answers = await model.parsed(prompts.IMAGINE, _start(graph), lambda reply: parse(reply.text), room=2)
    return Outcome(answers or [], exit_taken)
