"""The built-in operators, in the order in which they are shown."""

from importlib import import_module

from missdiag_core.protocol.operators.base import Operator

_MODULES = ("paper", "reorder")

OPERATORS: dict[str, Operator] = {
    operator.name: operator for module in _MODULES for operator in import_module(f"{__name__}.{module}").OPERATORS
}
PAPER_OPERATORS = ("random", "source_context", "relation", "answer_adjacent")
"""They share a cohort and a correction for multiple tests. Any other operator is measured on its own."""
PLACEBO = "reorder"
