from itertools import product
from typing import Any

import pandas as pd
import streamlit as st

from missdiag_core.analysis import metric_comparison
from missdiag_core.analysis.causes import EXACT, SEMANTIC
from missdiag_core.analysis.profiles import LOST
from missdiag_core.analysis.versions import rescore_command
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import by_row, chart, table
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative import remarks
from missdiag_core.narrative.stamp import Stamp
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.report import tabulate
from missdiag_core.report.charts import BOTH_METRICS


def body(view: View) -> None:
    both = metric_comparison.both_metrics(view)
    if both.empty:
        say("These systems are not scored under both exact and semantic F1. This adds what is missing:", tone="finding")
        st.code(rescore_command(view.study), language="bash", wrap_lines=True)
        return
    orders = metric_comparison.operator_order(view, both)
    say(remarks.on_metrics(both), remarks.on_operator_order(orders), tone="finding")
    say(remarks.without_both_metrics(view, both), tone="warning")
    systems = orders["system"].tolist()
    # The lists must rest on the same systems' shared instances as the figures here.
    place: dict[str, Any] = {} if systems == view.systems else {"systems": systems}
    stamp = Stamp.of(view, metric=BOTH_METRICS, systems=tuple(systems))
    draws = {system: view.draws[system] for system in systems}
    keys = pd.DataFrame(product(systems, (EXACT, SEMANTIC)), columns=["system", "metric"])
    leads_to = by_row(keys, "system", "metric", only=view.study.operators, **place)
    table(tabulate.metrics_table(both), "metrics", leads_to, stamp=stamp.in_measure(LOST, draws))

    with url.expander("As a chart, with intervals", "chart") as part:
        if part.open:
            chart("metrics", view, lambda point: point | place)
    with url.expander("The order of the operators", "order") as part:
        if part.open:
            say(tabulate.ORDER_KEY, tone="note")
            table(tabulate.order_table(orders), "order", stamp=stamp, figures=tabulate.ORDER_KEY)
    with url.expander("The answers on which the two disagree", "pairs") as part:
        if part.open:
            say(key := "Semantic F1 accepts these pairs, and exact F1 does not.", tone="note")
            pairs = metric_comparison.disagreements(view).rename(columns={"instance_id": "instance"})
            # The answer on the complete graph is shown beside any operator's.
            shown = pairs.assign(operator=pairs["operator"].replace(COMPLETE, ""))
            table(
                tabulate.headed(pairs),
                "pairs",
                by_row(shown, "system", "instance", "operator"),
                stamp=stamp,
                figures=key,
            )


show_page(
    "metrics",
    "Δ under exact matching beside Δ under semantic matching, on the same answers. Where they differ, the cause is "
    "the way answers are matched. Click a cell for its instances.",
    body,
)
