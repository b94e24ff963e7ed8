"""What the identifiers in tables and figures mean, in words."""

from collections.abc import Mapping
from typing import NamedTuple

from missdiag_core.analysis.profiles import KEPT, LEFT, LOST
from missdiag_core.protocol.evidence import EVIDENCE_STATES

COHORTS = {"common": "feasible for every operator", "feasible": "each operator's own feasible instances"}


class Measure(NamedTuple):
    """The words for one way of showing what a removal did."""

    title: str
    symbol: str
    """Before a figure, or above a column of them."""
    meaning: str

    def of(self, metric_title: str) -> str:
        """For an axis or a caption."""
        return f"{self.symbol} {metric_title}" if self.symbol == "Δ" else f"{metric_title} {self.symbol.lower()}"


MEASURES = {
    LOST: Measure("Points lost", "Δ", "Δ, the points that a system loses to the removal"),
    LEFT: Measure("Score left", "Left", "the score that a system has left after the removal"),
    KEPT: Measure("Share kept", "Kept (%)", "the percentage of its complete score that a system keeps"),
}

COMPLETE_ALL = "Complete, all"
COMPLETE_ALL_KEY = (
    f"The cohort is no random sample: “Complete” is the score on it, and “{COMPLETE_ALL}” on all instances."
)

CAUSES = EVIDENCE_STATES | {"matching": "exact F1 changed and semantic F1 did not"}
CAUSES_CAVEAT = "These are structural labels, not proof of cause."

ORPHANS_MARK, DISTINCT_MARK = "†", "*"
MARKS = {
    DISTINCT_MARK: "can be told from zero, after correcting for testing all the cells (Holm).",
    ORPHANS_MARK: "keeps nodes that lost all their edges, and so can name an answer that a prompt would lack.",
}
HATCHING = "A hatched cell cannot be told from zero, after correcting for testing all the cells (Holm)."

LISTS = {
    "cohort": "All in the cohort",
    "loss": "Losses",
    "gain": "Gains",
    "same": "Unchanged",
    "unsupported": "Right without evidence",
    "feasible": "Feasible, also outside the cohort",
    "infeasible": "Infeasible",
    "everything": "All, also outside the cohort",
}
"""The choices of `Focus.show`."""

_TITLES = {
    "complete": "Complete",
    "random": "Random",
    "source_context": "Source-context",
    "relation": "Relation",
    "answer_adjacent": "Answer-adjacent",
    "gap": "Gap",
    # Causes
    "answer_removed": "Answer removed",
    "disconnected": "Answer cut off from the sources",
    "weakened": "Route to the answer weakened",
    "peripheral": "Only side facts removed",
    "intact": "Support left whole",
    "unaligned": "Answer not in the graph",
    "matching": "Only the wording changed",
    # Reactions, and kinds of loss
    "invents_a_name": "Names no known node",
    "chance": "Not confirmed",
    # Exits
    "evidence": "From the evidence",
    "dead_end": "Dead end",
    "closed_book": "From memory",
    "parse_failure": "Unreadable reply",
    "budget": "Out of steps",
    "invented": "From invented facts",
    # Feasibility and failures
    "no_sources": "No source entity",
    "no_answer_node": "No gold node",
    "no_candidates": "No such edge",
}


def title_of(identifier: str) -> str:
    """What people call an operator, cause, exit or status. URLs, SQL and JSON keep the identifier."""
    return _TITLES.get(identifier) or identifier.replace("_", " ").capitalize()


def meanings(of: Mapping[str, str]) -> str:
    """A legend in words: each identifier's title, with what it means."""
    return " ".join(f"{title_of(name)}: {meaning}." for name, meaning in of.items())
