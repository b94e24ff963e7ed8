from precompute.llm import shared_prompts as shared
from precompute.llm.prompt import Prompt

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
GENERATE = Prompt(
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
