from precompute.llm.prompt import Prompt
from precompute.llm.shared_prompts import ENOUGH, INCOMING_NOTE, PICK_RELATION

RELATION = Prompt(
    "pick a relation",
    f"Pick the one relation of the entity that best leads towards the answer to the question. {INCOMING_NOTE}",
    PICK_RELATION,
)
READ = Prompt("read", "Decide whether the facts answer the question, or more are needed.", ENOUGH.brief)
