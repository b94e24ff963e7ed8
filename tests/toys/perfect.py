"""A toy finding: how many questions does each system get wholly right?"""

from collections.abc import Iterator

import pandas as pd

from missdiag_core.sections import plots
from missdiag_core.sections.section import Chart, Finding, Options, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.view import View


def _perfect(view: View, _: Options) -> Iterator[Section]:
    counts = pd.DataFrame({"system": view.systems, "perfect": (view.complete[:, view.shared] == 100).sum(1)})
    bars = {"type": "bar", "x": list(map(plots.plain, view.systems)), "y": counts["perfect"].tolist()}
    yield Section(
        "Wholly right",
        finding=[f"The best system has {counts['perfect'].max()} questions wholly right."],
        exhibits=[
            Chart("Questions wholly right", lambda: plots.figure([bars], 300), Stamp.of(view)),
            Table("perfect", counts, Stamp.of(view), by_row(counts, "system", only=["system"])),
        ],
    )


FINDINGS = (Finding("perfect", "profiles", _perfect, in_terminal=True),)
