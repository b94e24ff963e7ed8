"""How a row says that its question was made from a template, so that the results can say so too."""

from missdiag_core.protocol.instance import Row

FIELD = "template_generated_from"
"""Holds the name of the graph's file."""


def credit_of(row: Row) -> str:
    """For a data set's description; empty unless `missdiag questions` wrote the row."""
    graph = row.metadata.get(FIELD)
    return f"template-generated questions over the facts of {graph}" if graph else ""
