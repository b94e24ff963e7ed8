"""Generate-on-Graph: an agent that thinks, searches, and may invent the triples that the graph lacks."""

from dataclasses import dataclass, field

from pydantic import Field

from missdiag_core.answers import ABSTAINED
from missdiag_core.protocol.graph import Edge
from missdiag_core.protocol.text import normalise
from precompute.llm import shared_prompts as shared
from precompute.llm.graph import Facts, Graph, closest
from precompute.llm.model import Model, Said
from precompute.llm.options import Options
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from
from precompute.systems.prompts import gog as prompts
from precompute.systems.replies import gog as replies
from precompute.systems.replies.gog import FINISH, GENERATE, SEARCH, Action

_RECALL = "none of these"
_UNKNOWNS, _POOL_SHOWN = 3, 10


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
    default_examples = 3

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        turns: list[Turn] = []
        unknowns = 0
        for _ in range(self.settings.depth):
            action = await (_select_action if model.ranks else _write_action)(graph, model, turns)
            if action is None:
                return await _fall_back(graph, model, "parse_failure")
            if isinstance(action, Said):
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
                picked = await model.choose(prompts.RELATIONS, fields, picked, at_most=self.settings.width, fill=True)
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
            tails = (await model.answers(prompts.GENERATE_TAIL, fields)).own.answers
            invented = [("The question", "may be answered by", tail) for tail in tails]
        else:
            invented = await model.parsed(prompts.GENERATE, fields, replies.TRIPLES) or []
        if self.settings.verify:
            likely = await model.choose(prompts.VERIFY, {"missing": missing}, list(map(graph.write, invented)))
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


def _grounds(graph: Graph, said: Said, turns: list[Turn]) -> str:
    """The exit. After an invention, only answers that the graph gave and the invention did not count as evidence."""
    read = {normalise(term) for edge in _read(turns) for term in graph.triples[edge][::2]}
    made_up = {normalise(term) for turn in turns for triple in turn.invented for term in triple[::2]}
    answers = set(map(normalise, said.own.answers))
    if made_up and not answers <= read - made_up:
        return "invented"
    return "evidence" if read else "closed_book"


def _start(graph: Graph) -> dict[str, str]:
    return {"question": graph.question, "entities": "; ".join(graph.names(graph.sources))}


async def _write_action(graph: Graph, model: Model, turns: list[Turn]) -> Action | Said | None:
    """The next action, or what the model says as it finishes; None if its reply cannot be read."""
    transcript = "\n".join(f"{turn.action}\nObservation:\n{turn.observation}" for turn in turns)
    fields = _start(graph) | {"so_far": Facts(transcript or "(nothing)", _read(turns))}
    action = await model.parsed(prompts.ACT, fields, replies.action(graph.reader), stop=["Observation:"])
    return model.said(action.passage) if action and action.verb == FINISH else action


async def _select_action(graph: Graph, model: Model, turns: list[Turn]) -> Action | Said:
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
    choice = await model.choose(prompts.PICK_ACTION, {"question": graph.question}, [*unsearched, _RECALL], at_most=1)
    return Action(graph.question, *((GENERATE, [graph.question]) if choice == [_RECALL] else (SEARCH, choice)))


async def _fall_back(graph: Graph, model: Model, exit_taken: str) -> Outcome:
    """As upstream: the transcript is thrown away, and the model imagines its own observations."""
    if model.ranks:
        return Outcome(await answer_from(graph, model, []), exit_taken)
    return Outcome(await model.answers(prompts.IMAGINE, _start(graph), replies.IMAGINED_RUN, room=2), exit_taken)
