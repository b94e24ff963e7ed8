"""From a user's choices to a view or a pair, telling them on the way what it leaves out."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.findings.compare.words import caveats
from missdiag_core.findings.doubts import doubts, why_unscored
from missdiag_core.findings.profile.sections import left_out_operators, under
from missdiag_core.notices import notify
from missdiag_core.sections.stamp import omissions
from missdiag_core.stats.pairing import Pair
from missdiag_core.stats.scoring_versions import require_same_scoring
from missdiag_core.stats.study import Study, open_study
from missdiag_core.stats.view import View, choose_view, default_metric, default_severity, usual_study
from missdiag_core.store.reader import Reader
from missdiag_core.wording import listed


def scored_study(db: Path, dataset: str | None) -> Study:
    """Raises, and says why, if it has no scores."""
    study = open_study(db, dataset)
    if not study.metrics or not study.severities:
        raise MissDiagError(f"{db}: " + "\n  ".join(why_unscored(study)))
    return study


def shared_choices(studies: Sequence[Study], metric: str | None, severity: float | None) -> tuple[str, float | None]:
    """The user's metric and severity; by default, the usual ones among those that all the `studies` have."""
    first, graded = studies[0], [study.severities for study in studies if study.has_severity]
    metrics = [name for name in (default_metric(first), *first.metrics) if all(name in s.metrics for s in studies)]
    if severity is None and graded:
        if not (shared := [value for value in graded[0] if all(value in each for each in graded)]):
            names = listed(repr(study.dataset) for study in studies)
            raise MissDiagError(f"{names} have no severity in common. Run one at another's, with --severity.")
        severity = default_severity(shared)
    return metric or next(iter(metrics), default_metric(first)), severity


def open_views(
    db: Path,
    datasets: Sequence[str | None],
    systems: Sequence[str],
    metric: str | None,
    severity: float | None,
    cohort: str,
) -> list[View]:
    """A view of each data set, after telling the user what it leaves out and which systems are in doubt.

    They have one metric and severity. A system need not be in them all.
    """
    studies = [scored_study(db, dataset or _home_of(db, systems)) for dataset in dict.fromkeys(datasets)]
    known = dict.fromkeys(system for study in studies for system in study.systems.index)
    for system in systems:
        if system not in known:
            raise unknown_name("system", system, known)
    views, choices = [], shared_choices([_under_usual(study, systems) for study in studies], metric, severity)
    for study in studies:
        own = [system for system in systems if system in study.systems.index]
        said = [f"Left out: {system}, which was not run on it." for system in systems if system not in own]
        if own or not systems:
            views.append(view := choose_view(study, own, *choices, cohort))
            said += [*omissions(view), *left_out_operators(view), *warnings_on([view, *view.others])]
            if view.systems and not view.included.any():
                said.append(
                    "No question is in this cohort. Try `missdiag profile --cohort feasible`, or fewer systems."
                )
        for sentence in said:
            notify(f"{study.dataset}: {sentence}" if len(studies) > 1 else sentence)
    require_same_scoring([(view.study, each.systems) for view in views for each in (view, *view.others)], choices[0])
    return views


def _home_of(db: Path, systems: Sequence[str]) -> str | None:
    """The data set that has any of these systems, if only one does."""
    reader = Reader(db)
    homes = [name for name in reader.datasets() if not set(systems).isdisjoint(reader.systems(name))]
    return homes[0] if len(homes) == 1 else None


def _under_usual(study: Study, systems: Sequence[str]) -> Study:
    return usual_study(study, [system for system in systems if system in study.systems.index])


def warnings_on(views: Iterable[View]) -> list[str]:
    return list(dict.fromkeys(f"Warning: {doubt}" for view in views for doubt in doubts(view)))


def open_pair(
    db: Path,
    system: str,
    baseline: str,
    *,
    dataset: str | None,
    baseline_db: Path | None,
    baseline_dataset: str | None,
    severity: float | None,
    metric: str | None,
    cohort: str,
    for_gate: bool,
) -> Pair:
    """The pair of a user's choices, after telling them what it leaves out and how its data sets differ."""
    study = other = scored_study(db, dataset)
    if baseline_db or baseline_dataset:
        path = baseline_db or db
        other = scored_study(path, baseline_dataset or _counterpart(path, study.dataset))
    # A run that leaves out the usual metric or severity must not thereby choose what it is judged on.
    deciding = [*([] if for_gate else [_under_usual(study, [system])]), _under_usual(other, [baseline])]
    view = choose_view(study, [system], *shared_choices(deciding, metric, severity), cohort)
    pair = Pair.of(view, system, baseline, other)
    others = (under(each.first, said) for each in pair.others for said in caveats(each))
    for sentence in [*caveats(pair), *others, *warnings_on([pair.together, pair.second])]:
        notify(sentence)
    return pair


def _counterpart(path: Path, dataset: str) -> str | None:
    """The data set of that name in the baseline's file, or else its only one."""
    if dataset in (names := Reader(path).datasets()):
        return dataset
    if len(names) > 1:
        raise MissDiagError(f"{path}: has no {dataset!r}. Choose one with --baseline-dataset: {', '.join(names)}.")
    return None
