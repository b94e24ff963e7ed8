"""A system whose answer depends on the order of the edges, for trying --placebo."""


def answer(question: str, sources: list[str], triples: list[tuple[str, str, str]]) -> list[str]:
    """The far end of the first edge whose relation the question mentions."""
    wanted = [triple for triple in triples if triple[1].split()[0] in question.lower()] or triples
    return [end for head, _, tail in wanted for end in (tail, head) if end not in sources][:1]
