"""The Python API, from data to a figure."""

import missdiag


def last_tail(question: str, sources: list[str], triples: list[tuple[str, str, str]]) -> list[str]:
    return [tail for _, _, tail in triples[-1:]]


dataset = missdiag.load("atlas:dev", limit=50)
results = missdiag.run(dataset, ["hub", last_tail], "notebook.duckdb", metrics=["exact_f1"])
print(results.profile())
results.figure("curves").write_html("curves.html")
