"""Comparisons, as the report's templates take them."""

from contextlib import suppress
from typing import Any

from missdiag_core.analysis import comparison
from missdiag_core.analysis.pairing import Pair, mask_twin, sibling
from missdiag_core.analysis.view import View
from missdiag_core.errors import MissDiagError
from missdiag_core.narrative.comparison import caveats, findings, scope
from missdiag_core.report import pair_tables
from missdiag_core.report.cells import table_part


def usual_pairs(view: View) -> list[Pair]:
    """The first two systems chosen, else the two that score most; and each system against its masked or named self."""
    complete = dict(zip(view.systems, view.complete[:, view.included.any(1)].mean(1), strict=True))
    ranked = [name for name in dict.fromkeys(view.chosen) if name in complete]
    ranked = ranked or sorted(complete, key=lambda name: (name not in view.under_test, -complete[name]))
    pairs = [Pair.of(view, ranked[0], ranked[1])] if len(ranked) > 1 else []
    if twin := mask_twin(view.study):
        other = sibling(view.study, twin)
        for system in view.under_test:
            # The twin may lack the system, the metric or the severity.
            with suppress(MissDiagError):
                if (pair := Pair.of(view, system, system, other)).included.any():
                    pairs.append(pair)
    return pairs


def pair_part(pair: Pair) -> dict[str, Any]:
    scores, deltas = comparison.score_differences(pair), comparison.delta_differences(pair)
    tables = [
        pair_tables.laid_out(scores, pair_tables.score_headings(pair)),
        pair_tables.laid_out(deltas, pair_tables.delta_headings(pair)),
        pair_tables.laid_out(deltas, pair_tables.break_headings(pair)),
    ]
    return {
        "scope": scope(pair),
        "findings": findings(pair, scores, deltas),
        "caveats": caveats(pair),
        "tables": list(map(table_part, tables)),
        "key": pair_tables.BREAKS_KEY,
    }
