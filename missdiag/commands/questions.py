"""`missdiag questions`."""


def questions() -> None:
    """Make a benchmark from a bare graph: questions from templates, with gold answers from the graph."""
    raise NotImplementedError
