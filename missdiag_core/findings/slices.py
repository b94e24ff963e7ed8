"""Which kinds of question suffer most? Δ within each, with the gap between answer-adjacent and random removal."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from missdiag_core.findings import bars
from missdiag_core.findings.provenance import how_draws_count
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.sections import plots
from missdiag_core.sections.cells import by_operator, operator_columns
from missdiag_core.sections.section import Chart, Controls, Finding, Folded, Options, Section, Table, by_row
from missdiag_core.sections.stamp import Stamp
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.statistics import FEWEST_GROUPS, LEVEL, Array, estimate_change, exceeds, mean_over, with_holm
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.wording import PAIRED_INTERVALS, isolated, label_of, listed, points, title_of

BASELINE, TARGETED, GAP = "random", "answer_adjacent", "gap"
PAPER, METADATA = "paper", "metadata:"
DIMENSIONS = {
    PAPER: "Answers and size, as in the paper",
    "answers": "Number of answers",
    "size": "Support size",
    "hops": "Hop count",
    "evidence": "Evidence state",
    "removed": "Support or only context removed",
}
USUAL_OPERATOR = {"evidence": TARGETED, "removed": "source_context"}
"""The dimensions that describe a removal, and so need an operator."""
_IN_SHORT = {
    PAPER: "size",
    "answers": "number of answers",
    "size": "size",
    "hops": "hop count",
    "evidence": "evidence state",
    "removed": "what is removed",
}
_PAPER_SHARES = (0.34, 0.50, 0.16)
_MOST_SLICES = 12
_CARDINALITIES = ("single answer", "multi-answer")
GAP_KEY = "The gap is Δ under Answer-adjacent minus Δ under Random."
_CONTRAST_COLUMNS = ["partition", "operator", "more", "less", "more_delta", "less_delta", "distinct"]
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


# Numbers


@dataclass(frozen=True)
class Slicing:
    by: str = PAPER
    operator: str | None = None
    """For `evidence` and `removed`: whose removal sorts the instances."""
    cuts: tuple[float, ...] = ()
    """For numbers: the largest value of each slice but the last."""

    def sorting_operator(self, study: Study) -> str | None:
        if self.by not in USUAL_OPERATOR:
            return None
        named = self.operator or USUAL_OPERATOR[self.by]
        return named if named in study.operators else study.usual_operator


@remembered
def _metadata(study: Study) -> pd.DataFrame:
    return pd.DataFrame([json.loads(text) for text in study.instances["metadata"]], index=study.instances.index)


def dimensions(study: Study) -> dict[str, str]:
    return DIMENSIONS | {f"{METADATA}{column}": f"Column: {column}" for column in _metadata(study)}


def _operators(view: View, slicing: Slicing) -> list[str]:
    """The two that the gap is between, and any that sorts the instances. Without those two, all."""
    operators = view.study.operators
    if not {BASELINE, TARGETED} <= set(operators):
        return operators
    return [name for name in operators if name in (BASELINE, TARGETED, slicing.sorting_operator(view.study))]


def _population(view: View, slicing: Slicing) -> Array:
    """One set of instances for all columns, so that the gap is the difference of two of them."""
    return view.included[:, [view.study.operators.index(name) for name in _operators(view, slicing)]].all(1)


def paper_cuts(sizes: Array) -> tuple[float, ...]:
    """The two whole numbers that split `sizes` closest to the paper's shares."""
    values, counts = np.unique(sizes, return_counts=True)
    if len(values) < 3:
        return tuple(values[:-1].tolist())
    up_to = counts.cumsum()[:-1] / counts.sum()
    low, high = np.triu_indices(len(up_to), 1)
    shares = np.stack([up_to[low], up_to[high] - up_to[low], 1 - up_to[high]], 1)
    best = abs(shares - _PAPER_SHARES).sum(1).round(12).argmin()
    return values[low[best]].item(), values[high[best]].item()


def numbers_of(study: Study, by: str) -> Array | None:
    """Each instance's value, if the dimension is a number; NaN where it has none."""
    if by.startswith(METADATA):
        texts = _metadata(study)[by.removeprefix(METADATA)]
        # 007 is a code, not a number.
        is_number = texts.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?").all()
        return texts.astype(float).to_numpy() if is_number else None
    column = {PAPER: "support_edges", "size": "support_edges", "hops": "hops"}.get(by)
    return study.instances[column].to_numpy(float, na_value=np.nan) if column else None


def cuts_of(view: View, slicing: Slicing) -> tuple[float, ...]:
    """The cuts in force: the user's, else the paper's shares for sizes, else each value or the thirds."""
    numbers = numbers_of(view.study, slicing.by)
    if slicing.cuts or numbers is None:
        return tuple(sorted(set(slicing.cuts)))
    known = numbers[_population(view, slicing) & ~np.isnan(numbers)]
    if slicing.by in (PAPER, "size"):
        return paper_cuts(known)
    if len(values := np.unique(known)) <= _MOST_SLICES // 2:
        return tuple(values[:-1].tolist())
    return tuple(np.unique(np.quantile(known, [1 / 3, 2 / 3], method="lower")).tolist())


def members(view: View, slicing: Slicing, systems: Sequence[str]) -> dict[str, Array]:
    """The instances of each slice that has any. What a removal did is judged by the draws that `systems` have."""
    population = _population(view, slicing)
    parts = _partition(view, slicing, systems, population)
    return {name: chosen for name, part in parts.items() if (chosen := part & population).any()}


def _partition(view: View, slicing: Slicing, systems: Sequence[str], population: Array) -> dict[str, Array]:
    parts: dict[str, Array] = {}
    if slicing.by in (PAPER, "answers"):
        several = view.study.instances["answer_count"].to_numpy() > 1
        parts = dict(zip(_CARDINALITIES, (~several, several), strict=True))
    if (numbers := numbers_of(view.study, slicing.by)) is not None:
        return parts | _ranges(slicing.by, np.where(population, numbers, np.nan), cuts_of(view, slicing))
    if operator := slicing.sorting_operator(view.study):
        position, removals = view.study.operators.index(operator), view.removals_of(systems)
        if slicing.by == "evidence":
            return {state: removals.evidence[:, position] == code for code, state in enumerate(EVIDENCE_STATES)}
        support, context = removals.support[:, position] > 0, removals.context[:, position] > 0
        return {
            "a support edge was removed": support,
            "only context edges were removed": context & ~support,
            "nothing was removed": ~context & ~support,
        }
    if slicing.by.startswith(METADATA):
        texts = _metadata(view.study)[slicing.by.removeprefix(METADATA)].fillna("(no value)")
        counts = texts[population].value_counts().sort_index()
        common = counts.nlargest(_MOST_SLICES - 1).index if len(counts) > _MOST_SLICES else counts.index
        parts = {value: (texts == value).to_numpy() for value in sorted(common)}
        parts[f"({len(counts) - len(common)} rarer values)"] = ~texts.isin(common).to_numpy()
    return parts


def _ranges(by: str, numbers: Array, cuts: Sequence[float]) -> dict[str, Array]:
    sizes = {2: ("small", "large"), 3: ("small", "medium", "large")}.get(len(cuts) + 1)
    parts = {}
    for position, (above, up_to) in enumerate(pairwise([-np.inf, *cuts, np.inf])):
        if (inside := (numbers > above) & (numbers <= up_to)).any():
            span = " to ".join(f"{value:.15g}" for value in np.unique([numbers[inside].min(), numbers[inside].max()]))
            plural = "" if span == "1" else "s"
            if by in (PAPER, "size"):
                span = f"{sizes[position]} support ({span} edge{plural})" if sizes else f"{span} edge{plural}"
            parts[f"{span} hop{plural}" if by == "hops" else span] = inside
    return parts | {"no path to an answer" if by == "hops" else "(no value)": np.isnan(numbers)}


def partition_of(name: str) -> str:
    """Which of the paper's two ways of splitting the instances a slice belongs to."""
    return "answers" if name in _CARDINALITIES else "size"


def slice_values(view: View, slicing: Slicing, systems: Sequence[str]) -> dict[str, Array]:
    """Each instance's δ under each of the table's operators, and its gap. Systems are averaged."""
    by_operator = view.delta[view.rows_of(systems)].mean(0)
    deltas = {name: by_operator[:, view.study.operators.index(name)] for name in _operators(view, slicing)}
    return deltas | ({GAP: deltas[TARGETED] - deltas[BASELINE]} if {BASELINE, TARGETED} <= set(deltas) else {})


@remembered
def slice_table(view: View, slicing: Slicing, systems: Sequence[str]) -> pd.DataFrame:
    """One row per slice and operator, and one for its gap. Systems are averaged per instance, before any interval."""
    values, complete = slice_values(view, slicing, systems), view.complete[view.rows_of(systems)].mean(0)
    stacked = np.array(list(values.values()))
    parts = [
        estimate_change(stacked[:, chosen], view.groups[chosen]).assign(
            slice=name,
            partition=partition_of(name) if slicing.by == PAPER else "",
            operator=list(values),
            complete=float(mean_over(complete, chosen)),
        )
        for name, chosen in members(view, slicing, systems).items()
    ]
    return with_holm(pd.concat(parts, ignore_index=True)) if parts else pd.DataFrame()


@remembered
def contrasts(view: View, slicing: Slicing, systems: Sequence[str]) -> pd.DataFrame:
    """A row for each operator, or the gap, and each two slices of one partition that are large enough to test.

    The slice `more` has the larger figure. `distinct` is corrected for all the rows (Bonferroni). Widest first.
    """
    parts = {
        name: chosen
        for name, chosen in members(view, slicing, systems).items()
        if len(np.unique(view.groups[chosen])) >= FEWEST_GROUPS
    }
    names, values = list(parts), slice_values(view, slicing, systems)
    partitions = [partition_of(name) if slicing.by == PAPER else "" for name in names]
    pairs = [pair for pair in combinations(range(len(names)), 2) if partitions[pair[0]] == partitions[pair[1]]]
    if not pairs:
        return pd.DataFrame(columns=_CONTRAST_COLUMNS)
    level = LEVEL / (len(pairs) * len(values))
    clear = exceeds(np.array(list(values.values())), view.groups, list(parts.values()), level)
    rows = []
    for column, (operator, each) in enumerate(values.items()):
        means = [each[chosen].mean() for chosen in parts.values()]
        for pair in pairs:
            less, more = sorted(pair, key=means.__getitem__)
            figures = means[more], means[less], clear[more, less, column]
            rows.append((partitions[more], operator, names[more], names[less], *figures))
    table = pd.DataFrame(rows, columns=_CONTRAST_COLUMNS)
    return table.iloc[np.argsort(table["less_delta"] - table["more_delta"], kind="stable")]


# Words


def on_slices(
    contrasts: pd.DataFrame, slices: Sequence[str], systems: Sequence[str], operator: str = TARGETED
) -> list[str]:
    """From `contrasts` and the names of all `slices`: the widest difference, what is untested, and then the rest."""
    if len(slices) == 1:
        return ["All the questions are in one slice, so there is nothing to compare."]
    if contrasts.empty:
        return [f"No slice was tested against another. That takes two with {FEWEST_GROUPS} independent questions each."]

    def compared(row: Any) -> str:
        more, less = (f"“{isolated(name)}”" for name in (row.more, row.less))
        figures = f"{points(row.more_delta)} against {points(row.less_delta)} points"
        if row.operator == GAP:
            return f"Answer-adjacent exceeds Random by significantly more in {more} than in {less}: {figures}."
        return f"Under {title_of(row.operator)}, {more} loses significantly more than {less}: {figures}."

    tested = {*contrasts["more"], *contrasts["less"]}
    who = isolated(systems[0]) if len(systems) == 1 else f"the mean of {len(systems)} systems"
    significant = contrasts[contrasts["distinct"]].sort_values(
        "operator", key=lambda names: names == GAP, kind="stable"
    )
    if said := list(map(compared, significant.drop_duplicates(["partition", "operator"]).itertuples())):
        said[0] = f"For {who}, {said[0].replace('Under', 'under', said[0].startswith('Under'))}"
        if others := len(significant) - len(said):
            said.append(f"Smaller differences that are significant too: {others:,}.")
    else:
        widest = contrasts[contrasts["operator"] == operator].iloc[0]
        among = "slices" if len(tested) == len(slices) else f"the {len(tested)} slices that were tested"
        said = [
            f"For {who}, no difference between {among} is significant.",
            f"The widest under {title_of(operator)} is between “{isolated(widest['more'])}” and "
            f"“{isolated(widest['less'])}”, which lose {points(widest['more_delta'])} and "
            f"{points(widest['less_delta'])} points.",
        ]
    if untested := len(slices) - len(tested):
        were = "was" if untested == 1 else "were"
        said.insert(1, f"{untested} of the {len(slices)} slices {were} not tested: too few independent questions.")
    elif len(significant):
        return said
    return [" ".join(said[:2]), *said[2:]]


def slicing_in_words(view: View, slicing: Slicing) -> str:
    """With its cuts. Of the paper's two ways, only the second, since the first has no cuts."""
    name = _IN_SHORT.get(slicing.by) or isolated(slicing.by.removeprefix(METADATA))
    if operator := slicing.sorting_operator(view.study):
        return f"{name} under {title_of(operator)}"
    cuts = [f"{cut:.15g}" for cut in cuts_of(view, slicing)]
    return f"{name}, cut at {listed(cuts, len(cuts))}" if cuts else name


# Figure


def slice_bars(slices: pd.DataFrame, metric_title: str, by: str = _IN_SHORT[PAPER]) -> Figure:
    """Each slice's Δ, operator by operator. `by` is from `slicing_in_words`."""
    rows = slices[slices["operator"] != GAP]
    rows = rows.assign(
        heading=[f"By {_IN_SHORT['answers'] if each == 'answers' else by}" for each in rows["partition"]],
        label=rows["slice"],
        detail=rows["n"].map("N = {:,}".format),
        series=rows["operator"].map(title_of),
        colour=[plots.mark_of(operator, rows["operator"])[0] for operator in rows["operator"]],
        hover=[plots.hover(row, row.slice, title_of(row.operator)) for row in rows.itertuples()],
    )
    return bars.interval_bars(rows, ["slice", "operator"], f"Points of {metric_title} lost")


# Sections


def slices_table(slices: pd.DataFrame) -> pd.DataFrame:
    """One row per slice. Where instances are split in two ways, a first column says which."""
    first = slices.drop_duplicates("slice")
    split = {"Split by": first["partition"].array} if first["partition"].nunique() > 1 else {}
    leading = split | {"Slice": first["slice"].array, "N": first["n"].array, "Complete": first["complete"].array}
    return by_operator(slices, ["slice"], leading).rename(columns=dict.fromkeys(operator_columns([GAP]), "Gap"))


def parse_cuts(text: str) -> tuple[float, ...] | None:
    """None if `text` is not a list of numbers, or can be read in two ways, as `100,200` can. `1,000` is a thousand."""
    words, numbers = [word.strip(",") for word in text.replace(";", " ").split()], []
    for word in filter(None, words):
        if _THOUSANDS.fullmatch(word):
            # No number of a list starts with a zero, and one list has one kind of separator.
            if ",0" not in word and not re.search(r", |;", text.strip()):
                return None
            numbers.append(word.replace(",", ""))
        elif "," in word and (len(words) > 1 or re.search(r",0\d", word)):
            return None
        else:
            numbers += word.split(",")
    try:
        cuts = tuple(map(float, numbers))
    except ValueError:
        return None
    return cuts if all(map(math.isfinite, cuts)) else None


def _slices(view: View, options: Options) -> Iterator[Section]:
    study, known = view.study, dimensions(view.study)
    by = options.one("by", "Slice by", known, title=known.__getitem__, resets=("cuts", "removal"))
    chosen = options.several("system", "Average over", view.systems, "All but the controls")
    slicing, choices, warnings = Slicing(by.value), [by, chosen], []
    if usual := slicing.sorting_operator(study):
        choices.append(removal := options.one("removal", "After removal by", study.operators, usual, title=title_of))
        slicing = Slicing(by.value, removal.value)
    elif numbers_of(study, by.value) is not None:
        placeholder = ", ".join(f"{cut:.15g}" for cut in cuts_of(view, slicing))
        choices.append(
            options.text("cuts", "Cuts", placeholder=placeholder, help="The largest value of each slice but the last.")
        )
        if (cuts := parse_cuts(choices[-1].value)) is None:
            warnings = ["Cuts are numbers with a space between them, such as 4, 7 or 1500. Using the usual ones."]
        slicing = Slicing(by.value, cuts=cuts or ())
    results = _results(view, slicing, chosen.value)
    yield replace(
        results,
        heading="Slices",
        warnings=[*warnings, *results.warnings],
        exhibits=[Controls(choices), *results.exhibits],
    )


def _results(view: View, slicing: Slicing, chosen: Sequence[str]) -> Section:
    systems = list(chosen or view.under_test)
    if (rows := slice_table(view, slicing, systems)).empty:
        return Section(warnings=["No question is feasible for all the operators that these slices compare."])
    # A link names an evidence state by its identifier, and a reader sees its label.
    label = label_of if slicing.by == "evidence" else str
    named, shown = {label(name): name for name in rows["slice"]}, rows.assign(slice=rows["slice"].map(label))
    tests = contrasts(view, slicing, systems)
    tests = tests.assign(more=tests["more"].map(label), less=tests["less"].map(label))

    cuts, by = " ".join(map(str, cuts_of(view, slicing))), slicing_in_words(view, slicing)
    place: dict[str, Any] = {"by": slicing.by, "cuts": cuts, "removal": slicing.operator, "system": list(chosen)}
    mean = [f"The mean of {len(systems)} systems, taken per question."] if len(systems) > 1 else []
    gap = [GAP_KEY] if GAP in set(rows["operator"]) else []
    sliced = f"answers and {by}" if slicing.by == PAPER else by
    stamp = Stamp.measuring(view, systems=tuple(systems), figures=" ".join(mean), slicing=sliced)
    chart = Chart(
        f"Points lost, by {sliced}",
        partial(slice_bars, shown, view.title, by),
        stamp,
        ["N counts the questions.", *bars.whiskers_key(rows[rows["operator"] != GAP])],
        leads_to=lambda point: point | place | {"slice": named[point["slice"]]},
        options=place,
    )
    operators = operator_columns(view.study.operators)
    leads_to = by_row(
        rows.drop_duplicates("slice"), "slice", only=("Slice", "N", "Complete"), operators=operators, **place
    )
    of_table = replace(stamp, intervals=PAIRED_INTERVALS).saying(" ".join(gap))
    table = Section(exhibits=[Table("slices", slices_table(shown), of_table, leads_to)], notes=gap)
    return Section(
        hint="Click a bar for its questions.",
        finding=on_slices(tests, list(named), systems, view.study.usual_operator),
        exhibits=[chart, Folded("The slices, as a table", "table", lambda: [table], in_print="closed")],
        notes=[
            f"A slice is tested against the others of its kind if it has {FEWEST_GROUPS} independent questions.",
            *how_draws_count(view),
        ],
    )


FINDINGS = (Finding("slices", "slices", _slices),)
