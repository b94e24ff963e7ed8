"""The ways of removing edges, in the order in which profiles show them."""

from importlib import import_module

from missdiag_core.protocol.operators.base import Operator

_MODULES = ("random", "source_context", "relation", "answer_adjacent")

OPERATORS: dict[str, Operator] = {name: import_module(f"{__name__}.{name}").OPERATOR for name in _MODULES}
