from precompute.llm.prompt import Prompt
from precompute.llm.shared_prompts import QUESTION

_RETELL = "{chains}\nWrite these facts as sentences."

PATHS = Prompt(
    "retell paths",
    "Each line is a chain of facts from a knowledge graph. Retell each as one plain sentence, keeping every name. "
    "Start them with 'Path 1:', 'Path 2:' and so on.",
    _RETELL,
)
NEIGHBOURS = Prompt(
    "retell neighbours",
    "Each line gives facts about one entity from a knowledge graph. Retell each as one plain sentence, keeping every "
    "name. Start them with 'Neighbour 1:', 'Neighbour 2:' and so on.",
    _RETELL,
)
REASON = Prompt(
    "reason",
    "Think the question through, using the evidence and your own knowledge.",
    "{evidence}\nQuestion: {question}",
    (
        (
            {
                "question": QUESTION,
                "evidence": "Neighbour 1: Tessick Lines operates the Orvale Ferry.\n"
                "Neighbour 2: Mirela Dunhaven founded Tessick Lines.",
            },
            "Answer: Mirela Dunhaven\nChain: Orvale Ferry -> Tessick Lines (Neighbour 1) -> Mirela Dunhaven (Neighbour "
            "2)\nTree:\nOrvale Ferry\n  operator: Tessick Lines (Neighbour 1)\n    founder: Mirela Dunhaven (Neighbour "
            "2)",
        ),
    ),
)
