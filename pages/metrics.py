import streamlit as st

from missdiag_core.analysis import metric_comparison
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.figures.bars import metric_bars
from missdiag_core.narrative import remarks
from missdiag_core.report import tabulate


def body(view: View) -> None:
    both = metric_comparison.both_metrics(view)
    if both.empty:
        say("These systems are not scored under both exact and semantic F1. This adds what is missing:", tone="finding")
        st.code(f"missdiag rescore {view.study.reader.path}", language="bash", wrap_lines=True)
        return
    orders = metric_comparison.operator_order(both)
    say(remarks.on_metrics(both), remarks.on_operator_order(orders), tone="finding")
    if lacking := [system for system in view.systems if system not in set(orders["system"])]:
        say(f"Not scored under both, and so left out: {', '.join(lacking)}.", tone="note")
    wide = tabulate.metrics_table(both)
    keys = wide.assign(system=wide["System"], metric=wide["Metric"] + "_f1")
    table(wide, "metrics", by_row(keys, "system", "metric"))

    with url.expander("As a chart, with intervals", "chart") as part:
        if part.open:
            chart(metric_bars(both), "metrics", "Δ under exact and semantic F1")
    with url.expander("The order of the operators", "order") as part:
        if part.open:
            table(tabulate.headed(orders), "order", by_row(orders, "system"))
    with url.expander("The answers on which the two disagree", "pairs") as part:
        if part.open:
            say("Semantic F1 accepts these pairs, and exact F1 does not.", tone="note")
            pairs = metric_comparison.disagreements(view).rename(columns={"instance_id": "instance"})
            table(tabulate.headed(pairs), "pairs", by_row(pairs, "system", "instance"))


show_page(
    "metrics",
    "Δ under exact matching beside Δ under semantic matching, on the same answers. Where they differ, the cause is "
    "the way answers are matched. Click a cell for its instances.",
    body,
)
