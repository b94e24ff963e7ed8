"""Plan-on-Graph: a search of free width, with a plan, a rewritten memory, and a way back to what it passed."""

from pydantic import Field

from precompute.llm import shared_prompts as shared
from precompute.llm.frontier import Frontier, open_roles, step_to
from precompute.llm.graph import Graph, Hop, closest
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings, answer_from, dead_end
from precompute.llm.prompt import Prompt

_LARGEST_GROUP = 70
_RETURNS = 5

_GOALS = "1. Find the company that runs the Orvale Ferry. 2. Find its founder."
_MEMORY = "1. Tessick Lines runs the ferry. 2. Not known yet."
_ASKED = {"question": shared.QUESTION}

PLAN = Prompt(
    "plan",
    "Break the question into as few numbered sub-goals as will answer it. Reply with the sub-goals only.",
    "Question: {question}\nWhat kind of thing does the question ask for?",
    ((_ASKED, _GOALS),),
)
RELATIONS = Prompt(
    "pick relations",
    f"Pick as few relations of the entity as will serve the sub-goals. {shared.INCOMING_NOTE}",
    "Goal: {goals}\n" + shared.PICK_RELATION,
    ((_ASKED | {"goals": _GOALS, "entity": "Orvale Ferry", "options": shared.RELATION_OPTIONS}, "operator"),),
)
ENTITIES = Prompt(
    "pick entities",
    "Pick the smallest set of the options that meets the question's conditions.",
    shared.PICK_ENTITY,
    (
        (
            _ASKED
            | {
                "facts": f"{shared.OPERATOR_FACT}\nOrvale Ferry -> operator -> volunteer crew",
                "options": "- Tessick Lines\n- volunteer crew",
            },
            "Tessick Lines",
        ),
    ),
)
REMEMBER = Prompt(
    "update memory",
    "Rewrite the memory: for each sub-goal, say briefly what is known now, from the old memory, the new facts and "
    "your own knowledge.",
    "{memory}\n{facts}\nGoal: {goals}\nQuestion: {question}",
    ((_ASKED | {"goals": _GOALS, "memory": "(empty)", "facts": shared.OPERATOR_FACT}, _MEMORY),),
)
ENOUGH = Prompt(
    "enough?",
    "Decide whether the memory, the facts and your own knowledge are enough to answer the question. "
    "Trust the facts over the memory.",
    "{memory}\n" + shared.ENOUGH.brief,
    (
        (_ASKED | {"memory": _MEMORY, "facts": shared.OPERATOR_FACT}, "No"),
        (_ASKED | {"memory": _MEMORY, "facts": shared.FOUNDER_FACT}, "Yes. Answer: Mirela Dunhaven"),
    ),
)
ANSWER = Prompt(
    "answer",
    "Answer the question from the memory, the facts and your own knowledge.",
    "{memory}\n" + shared.ANSWER.brief,
    cue=shared.NAME_ONLY,
)
REFLECT = Prompt(
    "go back?",
    "The search is about to explore the next entities. Decide whether entities that it passed earlier should be "
    "explored as well.",
    "Question: {question}\nKnown: {memory}\nIs something other than {next_entities} needed to answer? yes or no",
    (
        (
            _ASKED | {"next_entities": "Tessick Lines", "memory": _MEMORY, "facts": shared.OPERATOR_FACT},
            "No. The founder is a fact about Tessick Lines.",
        ),
        (
            _ASKED
            | {
                "next_entities": "Port Ansa",
                "memory": "Nothing yet.",
                "facts": "Orvale Ferry -> home port -> Port Ansa",
            },
            "Yes. The port does not tell who runs the ferry.",
        ),
    ),
)
RETURN = Prompt(
    "go back to",
    "Pick as few of the earlier entities as need to be explored, for the reason given.",
    "Question: {question}\nKnown: {memory}\nWhich of these matters most?\nOPTIONS:\n{options}",
    (
        (
            _ASKED
            | {"reason": "The operator is unknown.", "memory": "Nothing yet.", "options": "- Orvale Ferry\n- Skelder"},
            "Orvale Ferry",
        ),
    ),
)


class PlanOnGraphSettings(PipelineSettings):
    depth: int = Field(4, ge=1)
    narrow_return: bool = False
    """Go back only to entities that were expanded, as the released code does."""


class PlanOnGraph(Pipeline[PlanOnGraphSettings]):
    settings_type = PlanOnGraphSettings
    usual_calls = 2.9
    default_max_tokens = 4096

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        asked = {"question": graph.question}
        if not graph.sources:
            return await dead_end(graph, model, [])
        goals = await model.text(PLAN, asked)
        frontier: Frontier = {source: set() for source in graph.sources}
        passed: Frontier = {}
        returned: set[str] = set()
        memory, returns = "(empty)", 0
        evidence: list[int] = []

        for depth in range(1, self.settings.depth + 1):
            seen, kept = await _explore(graph, model, frontier, goals)
            if not kept:
                return await dead_end(graph, model, evidence)
            passed = ({} if self.settings.narrow_return else step_to(graph, seen)) | frontier | passed
            evidence += [hop.edge for hop in kept]
            frontier = step_to(graph, kept)

            fresh = graph.facts(hop.edge for hop in kept)
            memory = await model.text(REMEMBER, asked | {"goals": goals, "memory": memory, "facts": fresh}) or memory
            known = asked | {"memory": memory}
            if said := await model.answers_if_enough(ENOUGH, known | {"facts": fresh}, ANSWER):
                return Outcome(said, "evidence")

            earlier = [node for node in passed if node not in frontier and node not in returned]
            if earlier and returns < _RETURNS and depth < self.settings.depth:
                planned = "; ".join(graph.names(frontier)) or "(none)"
                fields = known | {"next_entities": planned, "facts": graph.facts(evidence)}
                go_back, reason = await model.yes_no(REFLECT, fields)
                if go_back:
                    names = await model.choose(RETURN, known | {"reason": reason}, graph.names(earlier))
                    revived = {node: passed[node] for node in earlier if graph.label(node) in names}
                    frontier |= revived
                    returned.update(revived)
                    returns += bool(revived)
        return Outcome(await answer_from(graph, model, []), "closed_book")


async def _explore(graph: Graph, model: Model, frontier: Frontier, goals: str) -> tuple[list[Hop], list[Hop]]:
    """The hops along the relations that the model picks, and those of them that it keeps."""
    seen: list[Hop] = []
    kept: list[Hop] = []
    for entity in frontier:
        roles = open_roles(graph, frontier, entity)
        fields = {"question": graph.question, "goals": goals, "entity": graph.label(entity)}
        for name in await model.choose(RELATIONS, fields, list(roles)):
            group = graph.hops([entity], roles[name])
            if len(group) == 1 or all(graph.label(hop.far).isdigit() for hop in group):
                names = [graph.label(hop.far) for hop in group]
            else:
                nearest = closest(graph.question, [graph.label(hop.far) for hop in group], _LARGEST_GROUP)
                group = [group[index] for index in sorted(nearest)]
                shown = {"question": graph.question, "facts": graph.facts(hop.edge for hop in group)}
                names = await model.choose(ENTITIES, shown, graph.names(hop.far for hop in group))
            seen += group
            kept += [hop for hop in group if graph.label(hop.far) in names]
    return seen, kept
