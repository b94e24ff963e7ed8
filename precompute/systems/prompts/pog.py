from precompute.llm import shared_prompts as shared
from precompute.llm.prompt import Prompt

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
