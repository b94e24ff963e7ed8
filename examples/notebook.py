"""The Python API, from data to the questions that broke and a figure."""

import missdiag


def last_tail(question: str, sources: list[str], triples: list[tuple[str, str, str]]) -> list[str]:
    return [tail for _, _, tail in triples[-1:]]


dataset = missdiag.load("atlas:dev", limit=50)
results = missdiag.run(dataset, ["hub", last_tail], "notebook.duckdb", metrics=["exact_f1"])
print(results.profile())

rows = results.predictions()
worst = rows[rows["in_profile"]].nlargest(3, "delta")
print(worst[["system", "operator", "question", "answers", "delta"]])

results.figure("curves").write_html("curves.html")
