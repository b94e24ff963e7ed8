from dataclasses import replace

from precompute.llm import shared_prompts as shared
from precompute.llm.prompt import Prompt

SPLIT = Prompt(
    "split the question",
    "Split the question into clauses, each worth one fact.",
    "Split into numbered clauses: {question}",
    (
        (
            {"question": shared.QUESTION, "entities": "Orvale Ferry"},
            "1. a company runs the Orvale Ferry [Orvale Ferry]\n2. someone founded that company [none]",
        ),
        (
            {"question": "Which village lies on both the Skelder and Wend Beck?", "entities": "Skelder; Wend Beck"},
            "1. a village lies on the Skelder [Skelder]\n2. that village lies on Wend Beck [Wend Beck]",
        ),
        (
            {"question": "How deep is Lake Orvale?", "entities": "Lake Orvale"},
            "1. Lake Orvale has a depth [Lake Orvale]",
        ),
        (
            {"question": "Where was the founder of the Orvale Ferry's operator born?", "entities": "Orvale Ferry"},
            "1. the Orvale Ferry has an operator [Orvale Ferry]\n2. someone founded that operator [none]\n"
            "3. that founder was born somewhere [none]",
        ),
    ),
)
PICK_CLAUSES = Prompt(
    "split the question",
    "Which of these parts of the question asks for a further fact?",
    "Question: {question}\nWhich part says what is asked for?\nOPTIONS:\n{options}",
)
RELATIONS = Prompt(
    "match a clause",
    f"Pick the relation that the clause expresses, or two if you are unsure. {shared.INCOMING_NOTE}",
    "{clause}\nWhich property does this mention?\nOPTIONS:\n{options}",
    (({"clause": "a company runs the Orvale Ferry", "options": shared.RELATION_OPTIONS}, "operator"),),
)
ANSWER = replace(shared.ANSWER, task="Answer the question from the facts. If they fall short, give your best guess.")
