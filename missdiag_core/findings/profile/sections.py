"""The profile as tables and sections."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from missdiag_core.findings.doubts import doubts
from missdiag_core.findings.profile.heatmap import COLOURS_KEY, profile_heatmap
from missdiag_core.findings.profile.numbers import in_system_order, leaves_out_instances, profile
from missdiag_core.findings.profile.words import on_profile, profile_warnings
from missdiag_core.findings.provenance import backbones, operator_meanings
from missdiag_core.sections.cells import (
    COMPLETE_ALL,
    COMPLETE_ALL_KEY,
    by_operator,
    cells_of,
    interval_cell,
    operator_columns,
    p_cell,
    size_cell,
    system_cell,
)
from missdiag_core.sections.plots import orphans_key
from missdiag_core.sections.section import (
    ALL,
    Chart,
    Controls,
    Finding,
    Folded,
    Options,
    Section,
    Shown,
    Table,
    by_row,
    detail,
)
from missdiag_core.sections.stamp import Stamp, extent, omissions, size, without_folders
from missdiag_core.stats.view import View
from missdiag_core.wording import (
    DECLINED,
    KEPT,
    LEFT,
    LOST,
    MEASURES,
    PAIRED_INTERVALS,
    RIGHT,
    SCORE_INTERVALS,
    WRONG,
    listed,
    title_of,
)

HATCHING = "Hatched: not significant, after correcting for the number of tests."
_CORRECTED = "Significance is at the 5% level, after Holm's correction over all systems and operators, drawn or not."
_ROW = ["dataset", "system"]
_TITLES = {
    LOST: "What each system loses to each removal",
    LEFT: "What each system scores after each removal",
    KEPT: "The share of its score that each system keeps",
    RIGHT: "How often each system is right after each removal",
    WRONG: "How often each system is wrong after each removal",
    DECLINED: "How often each system declines after each removal",
}


# Tables


def _systems(table: pd.DataFrame) -> dict[str, Any]:
    return {"System": cells_of(table, system_cell), "Family": table["family"].tolist()}


def _sizes(table: pd.DataFrame, with_all: bool = False) -> dict[str, Any]:
    """N and the complete score. `with_all` adds what they are over all the instances."""
    if not with_all:
        return {"N": table["n"].array, "Complete": table["complete"].array}
    return {
        "N": cells_of(table, size_cell),
        "Complete": table["complete"].array,
        COMPLETE_ALL: table["complete_all"].array,
    }


def profile_cells(profile: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """One row per system and operator."""
    sizes = _sizes(profile, leaves_out_instances(profile))
    numbers = {"Operator": profile["operator"].array, **sizes, MEASURES[measure].symbol: profile["delta"].array}
    test = {"p (Holm)": cells_of(profile, p_cell)} if measure == LOST else {}
    return pd.DataFrame(_systems(profile) | numbers | {"95% interval": cells_of(profile, interval_cell)} | test)


def one_cohort(profile: pd.DataFrame) -> bool:
    """Whether a system's operators share their N and complete score."""
    return len(profile.drop_duplicates([*_ROW, "n", "complete"])) == len(profile.drop_duplicates(_ROW))


def profile_table(profile: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """As the paper's main table, unless each operator has its own instances."""
    if not one_cohort(profile):
        return profile_cells(profile, measure)
    first = profile.drop_duplicates(_ROW)
    return by_operator(profile, _ROW, _systems(first) | _sizes(first, leaves_out_instances(profile)), measure)


def profiles_table(profiles: pd.DataFrame, measure: str = LOST) -> pd.DataFrame:
    """The profiles of several data sets, one below the other."""
    table = profile_table(profiles, measure).drop(columns="Family")
    table.insert(0, "Data set", (profiles.drop_duplicates(_ROW) if one_cohort(profiles) else profiles)["dataset"].array)
    return table


def profile_stamp(view: View, measure: str = LOST, **changes: Any) -> Stamp:
    return Stamp.measuring(
        view, measure, figures=f"{size(view)} questions.", intervals=intervals_of(measure), **changes
    )


def intervals_of(measure: str) -> str:
    return PAIRED_INTERVALS if measure in (LOST, KEPT) else SCORE_INTERVALS


def heatmap_key(table: pd.DataFrame, measure: str = LOST) -> list[str]:
    hatching = [HATCHING] if measure == LOST and not table["distinct"].all() else []
    cells = [f"Each cell is {MEASURES[measure].meaning}, above its 95% interval."] * int(table["ci_low"].notna().any())
    return [*cells, *hatching, *orphans_key(table), *([COMPLETE_ALL_KEY] if leaves_out_instances(table) else [])]


def _heatmap(view: View, measure: str, shown: Shown) -> Chart:
    drawn = shown.of(profile(view, measure))
    stamp = profile_stamp(view, measure, systems=shown.systems).saying(_CORRECTED if measure == LOST else "")
    draw, key = partial(profile_heatmap, drawn, view.title, measure), [*heatmap_key(drawn, measure), *shown.key]
    return Chart(_TITLES[measure], draw, stamp, key, options={"measure": measure, **shown.options})


def linked_columns(measure: str) -> Collection[str] | None:
    """For `by_row`'s `only`. The lists give δ, and so no other measure's figure."""
    return None if measure == LOST else ("System", "Operator", "N")


def _main_table(view: View, measure: str) -> Table:
    table = profile(view, measure)
    keys = ["system"] if one_cohort(table) else ["system", "operator"]
    operators = operator_columns(view.study.operators) if measure == LOST else None
    leads_to = by_row(table.drop_duplicates(keys), *keys, only=linked_columns(measure), operators=operators)
    return Table("profile", profile_table(table, measure), profile_stamp(view, measure), leads_to)


def _cells_table(name: str, table: pd.DataFrame, stamp: Stamp, measure: str) -> Table:
    return Table(
        name, profile_cells(table, measure), stamp, by_row(table, "system", "operator", only=linked_columns(measure))
    )


# Sections


def _profiles(view: View, options: Options) -> Iterator[Section]:
    measure = (choice := options.measure()).value
    table, stamp = profile(view, measure), profile_stamp(view, measure)
    shown, every_cell = options.shown(view), "Every cell" + (", with its test" if measure == LOST else "")
    yield Section(
        "Profiles",
        hint="Click a cell for its questions, or a name for its card.",
        finding=on_profile(view, table, measure),
        warnings=[*doubts(view), *profile_warnings(view)],
        exhibits=[Controls([choice, shown.choice]), _heatmap(view, measure, shown)],
        notes=[COLOURS_KEY[measure], _CORRECTED if measure == LOST else "", operator_meanings([view]), backbones(view)],
    )
    yield Section(
        exhibits=[
            Folded("As the paper's table", "table", lambda: [_main_table(view, measure)], in_print="open"),
            Folded(every_cell, "tests", lambda: [_cells_table("cells", table, stamp, measure)]),
        ]
    )


def _other_operators(view: View, options: Options) -> Iterator[Section]:
    """What the data set has besides the view's own operators: each set of them has its own instances and tests."""
    views, gaps, measure = (
        [each for each in view.others if each.systems],
        left_out_operators(view),
        options.measure().value,
    )
    if not views:
        yield from [Section("More operators", warnings=gaps)] if gaps else []
        return
    tables = [profile(each, measure) for each in views]
    table, stamp = in_system_order(view, tables), others_stamp(view, measure)
    said = [on_profile(each, part, measure)[0] for each, part in zip(views, tables, strict=True) if each.included.any()]
    draw = partial(profile_heatmap, table, view.title, measure)
    yield Section(
        "More operators",
        "Each has its own questions and its own test, and changes no figure above.",
        finding=said,
        warnings=gaps,
        exhibits=[
            Chart("More operators", draw, stamp, heatmap_key(table, measure), options={"measure": measure}),
            Folded("As a table", "more", lambda: [_cells_table("more", table, stamp, measure)], in_print="open"),
        ],
        notes=[operator_meanings(views), *_without_severity(views)],
    )


def _without_severity(views: Sequence[View]) -> list[str]:
    names = [title_of(view.study.usual_operator) for view in views if not view.study.has_severity]
    return [f"The same at every α: {listed(names, len(names))}."] if names else []


def others_stamp(view: View, measure: str) -> Stamp:
    draws = {name: draws for each in view.others for name, draws in each.draws.items()}
    cohorts = " or ".join(dict.fromkeys(each.cohort for each in view.others))
    notes = tuple(without_folders(note, view.study.reader.path) for note in left_out_operators(view, False))
    stamp = Stamp.of(
        view, systems=tuple(draws), cohort=cohorts, notes=notes, intervals=intervals_of(measure)
    ).in_measure(measure)
    alone = ["Each operator's tests are corrected apart from the others'."] * (measure == LOST)
    return stamp.saying(" ".join([*(f"{_titles(each)}: {extent(each)}." for each in view.others), *alone]))


def left_out_operators(view: View, with_advice: bool = True) -> list[str]:
    """What the figures under the other sets of operators lack."""
    study, said = view.study, []
    for each in view.others:
        said += [under(each, sentence) for sentence in omissions(each, with_advice)]
        if not each.study.is_paper and (idle := [name for name in view.wanted if name not in each.wanted]):
            said.append(f"Not run under {_titles(each)}: {listed(idle)}.")
    ran = dict.fromkeys(name for system in view.asked for each in study.sets_of(system) for name in each)
    if lacking := [title_of(name) for name in ran if name not in view.every_operator]:
        said.append(f"Not run{view.at_severity}: {listed(lacking)}.")
    return said


def under(view: View, sentence: str) -> str:
    """What is said of a view, with its operators named."""
    return sentence if f"under {_titles(view)}" in sentence else f"{_titles(view)}: {sentence}"


def _titles(view: View) -> str:
    return listed(map(title_of, view.study.operators))


def _afterwards(view: View, options: Options) -> Iterator[Section]:
    measure = options.measure().value
    words = MEASURES[measure]

    def content() -> Iterator[Section]:
        said = on_profile(view, profile(view, measure), measure)
        yield Section(about=f"Each cell is {words.meaning}.", finding=said, exhibits=[_main_table(view, measure)])

    yield detail(f"Which is better afterwards? {words.title}", "afterwards", content)


FINDINGS = (
    Finding("profiles", "profiles", _profiles, lambda _: [{"shown": ALL}]),
    Finding("operators", "profiles", _other_operators, needs_cohort=False),
    Finding("afterwards", None, _afterwards, lambda _: [{"measure": LEFT}, {"measure": KEPT}]),
)
