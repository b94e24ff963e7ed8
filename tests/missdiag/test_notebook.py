"""`Results` as a notebook uses it."""

import io

import numpy as np
import pandas as pd
import pytest

import missdiag
from missdiag import MissDiagError, Results
from tests.support.processes import missdiag as command
from tests.support.studies import matcher, query, sweep

NAMES, CELL = ["atlas:dev", "atlas:train"], ["dataset", "system", "operator"]


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """Two data sets. The first has more draws, severities and operators, the placebo, and one explained system."""
    db = tmp_path_factory.mktemp("two") / "two.duckdb"
    more = {"severities": [0.3, 0.5], "draws": 2, "placebo": True, "operators": ["paper", "wrong_fact"]}
    dev = missdiag.load(NAMES[0], limit=12, **more)
    missdiag.run(dev, ["hub"], db, metrics="exact_f1")
    missdiag.run(dev, [matcher], db, metrics="exact_f1", explain=True)
    sweep(db, NAMES[1], ["hub", ("matcher", matcher)], limit=12)
    return db


def test_several_data_sets_give_each_one_s_rows_under_its_name(two, caplog):
    both = Results(two, dataset=NAMES)
    for method in ("outcomes", "slices", "causes", "curves", "predictions"):
        table = getattr(both, method)()
        assert table.columns[0] == "dataset"
        for name in NAMES:
            alone = getattr(Results(two, dataset=name), method)()
            own = table.loc[table["dataset"] == name, alone.columns].reset_index(drop=True)
            pd.testing.assert_frame_equal(own, alone.reset_index(drop=True), check_dtype=False)
    assert "dataset" not in Results(two, dataset=NAMES[0]).slices()
    assert Results(two, dataset=NAMES[:1]).slices().columns[0] == "dataset"

    assert both.fragility()[["dataset", "system"]].to_numpy().tolist() == [[NAMES[0], "matcher"]]
    assert f"Left out: {NAMES[1]}. " in caplog.text
    with pytest.raises(MissDiagError, match="no snapshot"):
        both.fixes()
    with pytest.raises(MissDiagError, match=f"hub on {NAMES[1]} is wrong"):
        both.outcomes(max_wrong=1)


def test_several_data_sets_have_the_commands_profile_and_one_figure_and_report(two, tmp_path):
    both = Results(two, dataset=NAMES)
    printed = command("profile", two, "--format", "json", *(f"--dataset={name}" for name in NAMES)).stdout
    expected = pd.read_json(io.StringIO(printed))
    pd.testing.assert_frame_equal(both.profile()[expected.columns], expected, check_dtype=False)
    assert all(name in both.figure().to_json() for name in NAMES)
    with pytest.raises(MissDiagError, match="one data set"):
        both.figure("curves")
    brief = both.report(tmp_path / "brief.html", brief=True).read_text(encoding="utf-8")
    assert all(name in brief for name in NAMES)
    with pytest.raises(MissDiagError, match="is an input"):
        both.report(two)


@pytest.mark.parametrize("choices", [{}, {"severity": 0.5, "cohort": "feasible", "dataset": NAMES[0]}])
def test_the_rows_of_the_questions_add_up_to_the_profile(two, choices):
    results = Results(two, **{"dataset": NAMES} | choices)
    rows, profile = results.predictions(), results.profile().set_index(CELL)
    counted = rows[rows["in_profile"] & (rows["operator"] != "complete")].groupby(CELL)
    means = counted.agg(n=("instance_id", "nunique"), complete=("complete_score", "mean"), delta=("delta", "mean"))
    pd.testing.assert_frame_equal(means, profile[["n", "complete", "delta"]].sort_index(), check_dtype=False)
    assert rows["score"].to_numpy() == pytest.approx((rows["complete_score"] - rows["delta"].fillna(0)).to_numpy())


def test_the_sql_views_come_as_tables_with_plain_lists(two):
    results = Results(two, dataset=NAMES[0], systems=np.array(["matcher"]), severity=np.float64(0.3))
    for view, table in (("predictions", results.predictions().iloc[:, :13]), ("culprits", results.rows("culprits"))):
        stored = query(two, f"FROM {view} WHERE dataset = ? AND system = 'matcher' ORDER BY ALL", NAMES[0])
        assert stored and list(table.astype(object).where(table.notna(), None).itertuples(False, None)) == stored
    assert results.rows("repairs").empty


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda db: Results([db, db]), "Results: db must be a string or a path, not a list"),
        (lambda db: Results(db, dataset=[1]), r"dataset must be a string or a list of strings, not \[1\]"),
        (lambda db: Results(db, dataset=[]), "empty list"),
        (lambda db: Results(db, systems=[matcher]), "systems must be a string or a list of strings"),
        (lambda db: Results(db, severity=[0.3, 0.5]), "severity must be a number"),
        (lambda db: Results(db, dataset=NAMES).profile(["left"]), "Results.profile: measure must be a string"),
        (lambda db: Results(db, dataset=NAMES).outcomes("5"), "max_wrong must be a number, not '5'"),
        (lambda db: missdiag.compare(db, matcher, "hub"), "compare: system must be a string"),
    ],
)
def test_a_wrong_type_is_named(two, call, said):
    with pytest.raises(MissDiagError, match=said):
        call(two)
