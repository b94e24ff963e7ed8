"""Results that strain a brief, and what a reader sees of one."""

import json
import re
from html import unescape

from plotly.graph_objects import Figure

import missdiag
from missdiag_core.findings.brief.sections import brief_sections
from tests.support.data import write_rows

WORDY = "a very long name of many little words"
LONG_SYSTEMS = [f"{WORDY} {number} {WORDY} " + "W" * 60 for number in (1, 2, 3)]


def pieces(view, others=(), title=""):
    """Its text by heading, with the figure's labels under “figure”."""
    first, *sections = brief_sections(view, others, title)
    (chart,) = (chart for section in sections for chart in section.exhibits)
    figure = Figure(json.loads(chart.draw().to_json())).to_dict()
    labels = [each["text"] for each in figure["layout"]["annotations"]]
    labels += [text for trace in figure["data"] for text in [trace.get("name", ""), *trace.get("text", ())]]
    told = {each.heading or "scope": " ".join([*each.finding, *each.notes]) for each in sections}
    opening = {"title": first.heading, "method": first.finding[0], "warnings": " ".join(first.warnings)}
    return opening | told | {"figure": unescape(re.sub("</?b>", "", " ".join([*labels, *chart.key])))}


def numbers_in(text):
    return [float(each.replace("−", "-")) for each in re.findall(r"−?\d+\.\d", text)]


def _follower(skip):
    def answer(question, sources, triples):
        ends = [tail for head, _, tail in triples if head in sources and int(question.split()[-1]) % skip]
        return ends[:2]

    return answer


def sweep_long_names(db):
    """Everything that a user names is long, and there are ten operators, draws, the placebo and a fix list."""
    folder, wide = db.parent, "知识图谱" * 12

    def graph(n, old=False):
        source, answer = f"{WORDY} {wide} s{n}", f"{WORDY} {wide} {'old' if old else 'new'} {n}"
        return [[source, f"{WORDY} has", answer], [answer, f"{WORDY} in", f"land {n % 3}"], [f"x{n}", "near", source]]

    rows = [
        {"id": f"q{n}", "question": f"{WORDY} {wide} " * 9 + str(n), "triples": graph(n)}
        | {"sources": [graph(n)[0][0]], "answers": [graph(n)[0][2]]}
        for n in range(24)
    ]
    data = write_rows(folder / "long.jsonl", rows)
    operators = ["paper", "wrong_fact", "conflicting_fact"]
    for step in (2, 3, 4, 5):
        lines = ("\t".join(edge) + "\n" for n in range(24) for edge in graph(n, n % step == 0))
        (old := folder / f"{step}.tsv").write_text("".join(lines), encoding="utf-8")
        operators.append(f"version_{step}_{'of_the_graph_' * 2}=snapshot:{old}")
    options = {"context": 0, "severities": [0.3], "draws": 2, "placebo": True, "operators": operators}
    systems = dict(zip(LONG_SYSTEMS, map(_follower, (5, 7, 3)), strict=True))
    missdiag.run(
        missdiag.load(data, name=WORDY * 3, background=data, **options), systems, db, metrics="exact_f1", explain=True
    )
    return db
