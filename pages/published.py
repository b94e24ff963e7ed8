from dataclasses import replace

from missdiag_core.analysis import profiles, published
from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.figures.bars import metric_bars, slice_bars
from missdiag_core.figures.heatmap import profile_heatmap
from missdiag_core.narrative.provenance import PUBLISHED_CREDIT
from missdiag_core.report import tabulate

PAPERS = {"metric": EXACT, "severity": published.SEVERITY}


def body(view: View | None = None) -> None:
    say(PUBLISHED_CREDIT, tone="finding")
    rows = published.published_profile()
    comparable = view and EXACT in view.study.metrics and published.SEVERITY in view.study.severities
    if view and comparable and (pairs := published.counterparts(view.study, view.systems)):
        own = profiles.profile(replace(view, metric=EXACT, severity=published.SEVERITY))
        rows = published.beside_published(own, rows, pairs)
        say(
            f"A row without “(published)” is yours, on {view.study.dataset}, in exact F1 at α = {published.SEVERITY}. "
            "The paper's pipelines ran on Qwen2.5-7B-Instruct. Where the data or the model differs, compare patterns "
            "only.",
            tone="warning",
        )
    figure = profile_heatmap(rows, "exact F1")
    yours = set(rows.loc[~rows["published"], "system"])
    chart(
        figure,
        "published_profiles",
        "Published profiles",
        lambda cell: cell | PAPERS if cell["system"] in yours else None,
    )

    with url.expander("Published profiles, as a table", "table") as part:
        if part.open:
            table(tabulate.profile_table(rows), "published_profiles")
    with url.expander("Published: exact beside semantic F1", "metrics") as part:
        if part.open:
            both = published.published_metrics()
            chart(metric_bars(both), "published_metrics", "Published Δ under both metrics", lambda _: None)
            table(tabulate.metrics_table(both), "published_metrics")
            say("The semantic figures use the language models' own feasible instances, not the 1,050.", tone="note")
    with url.expander("Published: slices, averaged over the four direct models", "slices") as part:
        if part.open:
            slices = published.published_slices()
            chart(slice_bars(slices, "exact F1 (published)"), "published_slices", "Published slices", lambda _: None)
            table(tabulate.slices_table(slices).rename(columns={"Slice": "Slice (published)"}), "published_slices")
            say("As printed: some gaps differ from the subtraction by 0.1.", tone="note")


show_page(
    "published",
    "The paper's figures, drawn like your own: each cell is Δ in points of exact F1, and brown is a loss.",
    body,
    needs_cohort=False,
    without_results=body,
)
