"""Which data, protocol and systems are behind a view, in words."""

from collections.abc import Sequence

from missdiag_core.answers import VARYING
from missdiag_core.notices import count
from missdiag_core.protocol.graph import EDGES_PER_NODE
from missdiag_core.sections.stamp import size
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import COHORTS, View
from missdiag_core.wording import ALPHA_KEY, over_draws, title_of


def models(view: View) -> dict[str, list[str]]:
    """The view's systems by the language model that they run on."""
    found: dict[str, list[str]] = {}
    for system in view.systems:
        if model := view.study.systems.at[system, "settings"].get("model"):
            found.setdefault(str(model), []).append(system)
    return found


def scope(view: View) -> list[str]:
    """What a view's figures rest on, the most needed first."""
    study, draws = view.study, over_draws(view.draws).removeprefix(",")
    said = [
        f"{study.dataset}, {size(view)} questions; {view.title}{view.at_severity}.",
        ALPHA_KEY if study.has_severity else "",
        f"Data: {study.about['credit']}." if study.about.get("credit") else "",
        f"Figures are means{draws}." if draws else "",
    ]
    return list(filter(None, said))


def summary(view: View) -> str:
    return " ".join(scope(view))


def backbones(view: View) -> str:
    parts = [
        f"{model} ({', '.join(systems)})"
        for model, systems in models(view).items()
        if any(model not in name for name in systems)
    ]
    return f"Models: {'; '.join(parts)}." if parts else ""


def protocol_paragraph(view: View) -> str:
    """Enough to cite exactly what was run."""
    study, protocol, about = view.study, view.study.protocol, view.study.about
    support = "the benchmark's own triples"
    if protocol.get("kg"):
        support = f"the undirected {protocol['hops']}-hop neighbourhood of the sources in {about['kg']}"
        support += f", as fetched at {about['kg_fetched']}" if about.get("kg_fetched") else ""
        if skipped := protocol.get("skip_relations"):
            support += f", without the relations {', '.join(skipped)}"
        support += f", following at most {protocol.get('max_degree', EDGES_PER_NODE):,} edges from one node"
        if cut_off := about.get("cut_off_answers"):
            support += f" (which cut off {count(cut_off, 'gold answer')})"
    context = "no context edges"
    if protocol["context"]:
        background = " and ".join(about["background"]) or (
            "that graph" if protocol.get("kg") else "the data's own triples"
        )
        context = f"up to {count(protocol['context'], 'context edge')} for each question, drawn from {background}"
    sentences = [
        f"The data set {study.dataset} has {count(len(study.instances), 'question')} from {', '.join(about['files'])}"
        + (f" ({about['credit']})" if about.get("credit") else "")
        + (f", after skipping {count(about['skipped'], 'invalid row')}." if about.get("skipped") else "."),
        f"Each support graph is {support}, with {context}; the seed is {protocol['seed']}.",
        *_on_options(view),
        *_on_operators(view),
        f"Δ is the mean of the complete graph's score minus the perturbed graph's, in points of {view.title}"
        f"{view.at_severity}, on the {view.cohort} cohort ({COHORTS[view.cohort]}) among the questions that all "
        f"{count(len(view.systems), 'system')} finished: {size(view)}.",
        "Intervals are paired 95% Bayesian bootstrap intervals, with half an unseen unit added at each extreme. Tests "
        "are paired sign-flip tests, Holm-corrected over the cells of each figure. The unit of both is "
        + ("the whole group." if study.instances["group_id"].notna().any() else "the question."),
    ]
    if "encoder" in study.judge:
        sentences.append(f"Semantic F1 uses {study.judge['encoder']} at a cosine of {study.judge['threshold']}.")
    elif study.judge:
        sentences.append(f"Semantic F1 is judged by {study.judge.get('model')}.")
    if readers := {name for system in view.systems for name in study.readers.get(system, ())}:
        sentences.append(f"Replies in prose are read by {' and '.join(sorted(readers))}.")
    sentences += _how_models_ran(view)
    versions = sorted({str(study.systems.at[system, "versions"].get("missdiag")) for system in view.systems})
    return " ".join([*sentences, f"The results were made with MissDiag {' and '.join(versions)}."])


def operator_meanings(views: Sequence[View]) -> str:
    """What each operator of these views does."""
    described = {name: view.study.description(name) for view in views for name in view.study.operators}
    return " ".join(f"{title_of(name)} {description}." for name, description in described.items())


def _on_operators(view: View) -> list[str]:
    views, said = [view, *view.others], []
    if paper := dict.fromkeys(name for each in views if each.study.is_paper for name in each.study.operators):
        said.append(
            f"From a graph of n edges, each operator ({', '.join(map(title_of, paper))}) removes up to α·n of "
            "its candidates, rounded half to even, at least one and never all edges."
        )
    if others := [each for each in views if not each.study.is_paper]:
        said.append(operator_meanings(others))
        said.append("An operator that is not the paper's is measured and tested alone, on all its feasible questions.")
    return said


def _on_options(view: View) -> list[str]:
    said, study = [], view.study
    if reach := study.protocol.get("reach"):
        said.append(f"A system is given only the edges that are still within {count(reach, 'step')} of a source.")
    elif study.protocol.get("kg"):
        said.append("A system is given all the edges that are left, also those that no longer lead back to a source.")
    if study.protocol.get("mask_names"):
        left_out = count(study.about.get("not_masked", 0), "question")
        said.append(
            f"Entities' names were replaced with names that mean nothing, which left out {left_out} in which the "
            "sources are not named."
        )
    if draws := over_draws(view.draws, in_full=True):
        said.append(f"Each question's perturbed score is its mean{draws.removeprefix(',')}.")
    return said


def _how_models_ran(view: View) -> list[str]:
    alike: dict[str, list[str]] = {}
    for system in (system for systems in models(view).values() for system in systems):
        kind, settings = view.study.systems.loc[system, ["kind", "settings"]]
        revision = f" at revision {str(settings['revision'])[:10]}" if settings.get("revision") else ""
        how = ", ".join(filter(None, [settings.get("backend"), settings.get("dtype"), decoding(view.study, system)]))
        mode = f", {settings.get('mode')} mode" if view.family(system) in ("prompting", "agent") else ""
        if settings.get("kind", kind) == "retrieve":
            mode = f", the top {settings['k']} triples by {settings['embedder']}"
        kind = ":".join([*(each["kind"] for each in settings.get("wrappers", ())), settings.get("kind", kind)])
        mode += f", told “{settings['instructions']}”" if settings.get("instructions") else ""
        alike.setdefault(f"{settings['model']}{revision} ({how})", []).append(f"{system} ({kind}{mode})")
    said = [f"{model} ran {', '.join(systems)}." for model, systems in alike.items()]
    if varying := [system for system in view.systems if view.study.systems.at[system, "verdict"] == VARYING]:
        said.append(f"Asked the same graph again, {', '.join(varying)} did not always give the same answer.")
    return said


def decoding(study: Study, system: str) -> str | None:
    """How its model chose its words. A server need not do as it is asked."""
    settings = study.systems.at[system, "settings"]
    if settings.get("backend") != "openai" or settings.get("decoding") != "greedy":
        return settings.get("decoding")
    words = {False: "greedy", True: "sampled, since the server takes no temperature", None: "decoding not recorded"}
    return words[_sampled(study).get(system)]


@remembered
def _sampled(study: Study) -> dict[str, bool | None]:
    return study.queries.sampled()


def how_draws_count(view: View) -> list[str]:
    """For wherever instances are counted or sorted by what a removal did."""
    if view.most_draws == 1:
        return []
    return [
        "A system's δ is the mean over its draws, and points and percentages weigh them alike. A question is counted "
        "wherever any of those draws belongs, and its evidence state is the gravest of them."
    ]
