"""A brief as sections with one figure, cut down until they are few enough words."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings.brief.numbers import Brief
from missdiag_core.findings.brief.words import Room, Words, capital, clipped
from missdiag_core.notices import count
from missdiag_core.sections import plots
from missdiag_core.sections.plots import Spec
from missdiag_core.sections.section import Chart, Finding, Section, nowhere
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View
from missdiag_core.wording import points

MOST_WORDS = 400
EXAMPLE, CHECKS = "An example", "Does it hold?"
_ROOMS = (
    Room(5, 30, 3, 7, 5),
    Room(5, 30, 2, 7, 5),
    Room(5, 30, 2, 5, 5),
    Room(5, 30, 2, 4, 5),
    Room(4, 24, 1, 4, 3),
    Room(3, 16, 1, 4, 1),
    Room(2, 10, 1, 2, 1),
    Room(1, 6, 1, 1, 1),
)
_LEFT_COLOURS, _LOST_COLOUR = ("#3B6FB6", "#44AA99"), "#E0A040"
_LABEL_PIXELS, _BAR_PIXELS = 27, 19


def _bars(words: Words) -> pd.DataFrame:
    """A row for each bar. If there is no room for all the operators, the smallest losses go first."""
    brief = words.brief
    by_size = brief.losses["delta"].sort_values(ascending=False, kind="stable").index
    told = [brief.operator, *([brief.fix_list[1]] if brief.fix_list else [])]
    kept = [name for name in dict.fromkeys([*told, *by_size]) if name in brief.views][: words.room.changes]
    rows = brief.cells if brief.is_pair else pd.concat({"": brief.losses}, names=["system"]).swaplevel()
    rows = rows.loc[[name for name in brief.views if name in kept], ["n", "complete", "delta", "distinct"]]
    rows = rows.reset_index(names=["operator", "system"]).assign(left=lambda each: each["complete"] - each["delta"])
    sizes = [f" ({count(n, 'question')})" if n != brief.loss["n"] else "" for n in rows["n"]]
    return rows.assign(
        label=[capital(words.change(name)) + size for name, size in zip(rows["operator"], sizes, strict=True)],
        is_focus=rows["operator"] == brief.operator,
        name=[words.names.get(system, "") for system in rows["system"]],
        text=[f"{points(row.complete)} → {points(row.left)}" for row in rows.itertuples()],
    )


def score_bars(rows: pd.DataFrame) -> Figure:
    """Each bar is the score left, and then the points lost. Its label is above it, so that a phone has room."""
    operators, systems = list(rows["operator"].unique()), list(rows["system"].unique())
    step, traces = _LABEL_PIXELS + _BAR_PIXELS * len(systems), []
    tops = step * rows["operator"].map(operators.index) + _LABEL_PIXELS
    rows = rows.assign(y=tops + _BAR_PIXELS * (rows["system"].map(systems.index) + 0.5), lost=rows["delta"].clip(0))
    for colour, (_, own) in zip(_LEFT_COLOURS, rows.groupby("system", sort=False), strict=False):
        bar: Spec = {"type": "bar", "orientation": "h", "y": own["y"].tolist(), "width": _BAR_PIXELS - 3}
        hatching = {"shape": ["" if clear else "/" for clear in own["distinct"]], "size": 6, "solidity": 0.35}
        ends = {"text": own["text"].tolist(), "textposition": "outside", "constraintext": "none", "cliponaxis": False}
        left = {"x": own["left"].tolist(), "marker": {"color": colour}, "name": plots.plain(own["name"].iloc[0])}
        lost = {"x": own["lost"].tolist(), "marker": {"color": _LOST_COLOUR, "pattern": hatching}, "showlegend": False}
        traces += [bar | left, bar | lost | ends | {"base": own["left"].tolist()}]
    place = {"x": 0, "xanchor": "left", "yanchor": "bottom", "showarrow": False, "borderpad": 0}
    labels = [
        place | {"y": row.top, "text": ("<b>{}</b>" if row.is_focus else "{}").format(plots.plain(row.label))}
        for row in rows.assign(top=tops).drop_duplicates("operator").itertuples()
    ]
    above = 28 * (len(systems) > 1)
    return plots.figure(
        traces,
        step * len(operators) + above + 4,
        xaxis=plots.axis(visible=False, range=[0, max(1, (rows["left"] + rows["lost"]).max())]),
        yaxis=plots.axis(visible=False, range=[step * len(operators), 0]),
        annotations=labels,
        barmode="overlay",
        hovermode=False,
        showlegend=len(systems) > 1,
        font={"family": plots.FONT, "size": 15},
        margin={"l": 0, "r": 116, "t": above, "b": 4},
    )


def _sections(words: Words, title: str) -> tuple[list[Section], list[str]]:
    """With all the text that they show."""
    brief, bars = words.brief, _bars(words)
    lost = bars[bars["delta"] > 0]
    hatched = "" if lost["distinct"].all() else ", and hatched if that could be chance"
    key = [
        f"{'Average scores' if len(brief.systems) > 2 else 'Scores'} before → after.",
        *([f"Orange is lost{hatched}."] if len(lost) else []),
        words.on_scores(),
    ]
    stamp = Stamp.of(brief.focus, systems=brief.systems)
    chart = Chart("Scores before and after each change", partial(score_bars, bars), stamp, key, leads_to=lambda _: None)
    told = {
        EXAMPLE: words.on_example(),
        "What we found": words.on_finding(),
        "Wrong, or silent?": words.on_silence(),
        **({"Does a remedy help?": words.on_remedies()} if brief.remedies else {}),
        CHECKS: words.on_checks(),
        "Facts to fix or protect": words.on_facts(),
        "What to do next": words.on_next(),
    }
    heading = clipped(title, words.room.question) if title else words.title()
    sections = [Section(heading, finding=[words.on_method()], warnings=[" ".join(words.warnings())])]
    for name, sentences in told.items():
        figure = [chart] if name == "What we found" else []
        sections.append(Section(name, finding=[" ".join(filter(None, sentences))], exhibits=figure))
    sections.append(Section(notes=[" ".join(filter(None, words.on_scope()))]))
    shown = [text for each in sections for text in (each.heading, *each.finding, *each.warnings, *each.notes)]
    return sections, [*shown, *key, *bars["label"].unique(), *bars["name"].unique(), *bars["text"]]


def brief_sections(view: View, others: Sequence[View] = (), title: str = "") -> list[Section]:
    """The brief of `view`, which also says what its finding comes to in the data sets of `others`."""
    brief, elsewhere = Brief.of(view), [Brief.of(each) for each in others if each.included.any()]
    for room in _ROOMS:
        sections, texts = _sections(Words(brief, room, elsewhere), title)
        if len(" ".join(texts).split()) <= MOST_WORDS:
            break
    return sections


FINDINGS = (Finding("brief", None, lambda view, _: brief_sections(view), nowhere),)
