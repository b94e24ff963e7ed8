"""What the identifiers in tables and figures mean, in words."""

from missdiag_core.protocol.evidence import EVIDENCE_STATES

COHORTS = {"common": "feasible for every operator", "feasible": "each operator's own feasible instances"}

CAUSES = EVIDENCE_STATES | {"matching": "exact F1 changed and semantic F1 did not"}
CAUSES_CAVEAT = "These are structural labels, not proof of cause."

LISTS = {
    "cohort": "All in the cohort",
    "loss": "Losses",
    "gain": "Gains",
    "same": "Unchanged",
    "unsupported": "Right without evidence",
    "infeasible": "Infeasible",
    "everything": "All, also outside the cohort",
}
"""The choices of `Focus.show`."""
