"""A chart with all that goes with it, and the lines of a key that several share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.figures.panels import PER_SHEET
from missdiag_core.narrative import glossary
from missdiag_core.narrative.stamp import Stamp

Options = Mapping[str, Any]
"""A chart's own choices, named like its page's URL parameters."""

INTERVALS = "Whiskers are paired 95% intervals; a bar without one has too few instances, or no variation."


@dataclass(frozen=True)
class Chart:
    title: str
    page: str
    draw: Callable[..., Figure]
    """Takes `sheet=`, if the chart has `panels`."""
    stamp: Stamp
    key: tuple[str, ...] = ()
    """What its marks mean."""
    panels: int = 0

    def sheets(self) -> list[Figure]:
        """The chart in pieces that each fit on a printed page."""
        if self.panels <= PER_SHEET:
            return [self.draw()]
        return [self.draw(sheet=sheet) for sheet in range(math.ceil(self.panels / PER_SHEET))]


def orphans_key(table: pd.DataFrame) -> tuple[str, ...]:
    return (f"{glossary.ORPHANS_MARK} {glossary.MARKS[glossary.ORPHANS_MARK]}",) if table["keeps_orphans"].any() else ()
