"""What a system answered on one graph, or why it did not, in a few words."""

from missdiag_core.analysis.case import WHAT_IF, Case
from missdiag_core.answers import OK, TOO_LONG


def answers_of(case: Case, system: str, operator: str) -> str:
    """Empty if there are none."""
    answer = case.answers.get((system, operator))
    return " | ".join(answer.answers) if answer and answer.status == OK else ""


def why_no_answer(case: Case, system: str, operator: str) -> str:
    """For where `answers_of` is empty."""
    if not (answer := case.answers.get((system, operator))):
        if operator == WHAT_IF:
            return "not known"
        condition = case.conditions.get(operator)
        return "infeasible" if condition and not condition.feasible else "not run"
    if answer.status != OK:
        return "prompt too long" if answer.status == TOO_LONG else answer.status.replace("_", " ")
    return f"no answer: {answer.reading}" if answer.text is not None and answer.reading else "no answer"
