from missdiag_core.analysis import published
from missdiag_core.analysis.causes import EXACT
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative.provenance import PUBLISHED_CREDIT
from missdiag_core.report import tabulate
from missdiag_core.report.charts import PUBLISHED_METRICS, PUBLISHED_SLICES, beside_published

PAPERS = {"metric": EXACT, "severity": published.SEVERITY}


def body(view: View | None = None) -> None:
    say(PUBLISHED_CREDIT, tone="finding")
    rows, stamp = beside_published(view)
    yours = set(rows.loc[~rows["published"], "system"])
    if view and yours:
        say(
            f"A row without “(published)” is yours, on {view.study.dataset}, in exact F1 at α = {published.SEVERITY}. "
            "The paper's pipelines ran on Qwen2.5-7B-Instruct. Where the data or the model differs, compare patterns "
            "only.",
            *stamp.notes,
            tone="warning",
        )
    chart("published_profiles", view, lambda cell: cell | PAPERS if cell["system"] in yours else None)

    with url.expander("Published profiles, as a table", "table") as part:
        if part.open:
            table(tabulate.profile_table(rows), "published_profiles", stamp=stamp)
    with url.expander("Published: exact beside semantic F1", "metrics") as part:
        if part.open:
            chart("published_metrics", view, lambda _: None)
            both = tabulate.metrics_table(published.published_metrics())
            table(both, "published_metrics", stamp=PUBLISHED_METRICS)
            say("The semantic figures use the language models' own feasible instances, not the 1,050.", tone="note")
    with url.expander("Published: slices, averaged over the four direct models", "slices") as part:
        if part.open:
            chart("published_slices", view, lambda _: None)
            slices = tabulate.slices_table(published.published_slices())
            table(slices.rename(columns={"Slice": "Slice (published)"}), "published_slices", stamp=PUBLISHED_SLICES)
            say("As printed: some gaps differ from the subtraction by 0.1.", tone="note")


show_page(
    "published",
    "The paper's figures, drawn like your own: each cell is Δ in points of exact F1, and brown is a loss.",
    body,
    needs_cohort=False,
    without_results=body,
)
