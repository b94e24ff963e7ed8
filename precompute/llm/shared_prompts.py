"""Prompts that several systems use."""

from dataclasses import replace

from precompute.llm.prompt import Prompt

QUESTION = "Who founded the company that runs the Orvale Ferry?"
OPERATOR_FACT = "Orvale Ferry -> operator -> Tessick Lines"
FOUNDER_FACT = "Tessick Lines -> founded by -> Mirela Dunhaven"
BOTH_FACTS = f"{OPERATOR_FACT}\n{FOUNDER_FACT}"
NAME_ONLY = "Answer (name only):"

ANSWER = Prompt(
    "answer",
    "Answer the question, using the facts.",
    "{facts}\nQuestion: {question}",
    (
        ({"question": QUESTION, "facts": BOTH_FACTS}, "Mirela Dunhaven"),
        (
            {
                "question": "Which streams feed Lake Orvale?",
                "facts": "Lake Orvale -> inflow -> Skelder\nLake Orvale -> inflow -> Wend Beck",
            },
            "Skelder | Wend Beck",
        ),
    ),
    NAME_ONLY,
)
ANSWER_OR_RECALL = replace(ANSWER, task="Answer the question, using the facts and your own knowledge.")

CLOSED_BOOK = Prompt(
    "answer from memory",
    "Answer the question from your own knowledge.",
    "Question: {question}",
    (({"question": "Which tool is made for driving nails?"}, "hammer"),),
    NAME_ONLY,
)

ENOUGH = Prompt(
    "enough?",
    "Decide whether the facts, together with your own knowledge, are enough to answer the question.",
    "{facts}\nQuestion: {question}\nIs the answer to the question in the text? yes or no",
    (
        ({"question": QUESTION, "facts": OPERATOR_FACT}, "No"),
        ({"question": QUESTION, "facts": BOTH_FACTS}, "Yes. Answer: Mirela Dunhaven"),
    ),
)

RELATION_OPTIONS = "- home port\n- operator\n- passenger (incoming)"
INCOMING_NOTE = "A relation marked (incoming) points at the entity."
PICK_RELATION = "Question: {question}\nWhich property of {entity} does the question mention?\nOPTIONS:\n{options}"
PICK_ENTITY = "{facts}\nQuestion: {question}\nOPTIONS:\n{options}"
