import gc
import weakref
from dataclasses import replace

import pandas as pd

from missdiag_core.findings.compare import numbers as comparison
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.pairing import Pair
from tests.support.studies import view_of


def test_a_table_is_worked_out_once_for_equal_choices_and_the_least_used_is_forgotten(swept):
    asked = []

    def work_out(view, names):
        asked.append((view.severity, *names))
        return pd.DataFrame({"name": names})

    table_of, view = remembered(work_out, most=2), view_of(swept)
    first = table_of(view, ["a"])
    first.loc[0, "name"] = "changed"
    table_of(replace(view, severity=0.1), ["a"])
    assert table_of(replace(view), ["a"])["name"].tolist() == ["a"]
    table_of(view, ["b"])
    table_of(view, ["a"])
    table_of(replace(view, severity=0.1), ["a"])
    assert asked == [(0.3, "a"), (0.1, "a"), (0.3, "b"), (0.1, "a")]


def test_what_is_remembered_keeps_no_study_alive(swept):
    gc.disable()
    try:
        view = view_of(swept)
        profiles.curves(view)
        comparison.delta_differences(Pair.of(view, "hub", "guess"))
        study = weakref.ref(view.study)
        del view
        assert study() is None
    finally:
        gc.enable()
