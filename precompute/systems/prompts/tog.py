from precompute.llm import shared_prompts as shared
from precompute.llm.prompt import Prompt

RELATIONS = Prompt(
    "score relations",
    "Score the relations of the entity that are most useful for answering the question, at most as many as the limit. "
    f"The scores are between 0 and 1, and add up to 1. {shared.INCOMING_NOTE}",
    shared.PICK_RELATION,
    (
        (
            {"question": shared.QUESTION, "entity": "Orvale Ferry", "limit": "2", "options": shared.RELATION_OPTIONS},
            "operator = 0.9\nhome port = 0.1",
        ),
    ),
)
ENTITIES = Prompt(
    "score entities",
    "The options were reached along the relation. Score each by how much it helps to answer the question. "
    "The scores are between 0 and 1, and add up to 1.",
    shared.PICK_ENTITY,
    (
        (
            {
                "question": shared.QUESTION,
                "facts": f"{shared.OPERATOR_FACT}\nOrvale Ferry -> operator -> volunteer crew",
                "options": "- Tessick Lines\n- volunteer crew",
            },
            "Tessick Lines = 0.8\nvolunteer crew = 0.2",
        ),
    ),
)
