"""Which data, protocol and systems are behind a view, in words."""

from missdiag_core.analysis.runs import decoding
from missdiag_core.analysis.view import View
from missdiag_core.answers import VARYING
from missdiag_core.narrative.checks import over_draws, protocol_sentences
from missdiag_core.narrative.glossary import COHORTS, title_of
from missdiag_core.narrative.wording import span
from missdiag_core.notices import count
from missdiag_core.protocol.neighbourhood import EDGES_PER_NODE

PUBLISHED_CREDIT = (
    "Published by Wang, Dong, Liu and Ren in “MissDiag: Diagnostic Evaluation of Incomplete-Knowledge Robustness in "
    "KGQA and KG-RAG”, on KGQAGen-10k dev at α = 0.3. Not measured here, and shown without intervals."
)


def size(view: View) -> str:
    """How many instances the figures rest on, of all that the view's systems have finished."""
    return f"N = {span(view.included.sum(0))} of {view.shared.sum():,}"


def models(view: View) -> dict[str, list[str]]:
    """The view's systems by the language model that they run on."""
    found: dict[str, list[str]] = {}
    for system in view.systems:
        if model := view.study.systems.at[system, "settings"].get("model"):
            found.setdefault(str(model), []).append(system)
    return found


def summary(view: View) -> str:
    study = view.study
    credit = f": {study.about['credit']}" if study.about.get("credit") else ""
    return f"{study.dataset}{credit}. {size(view)}; {view.title} at α = {view.severity:g}{over_draws(view.draws)}."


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
        support += f", following at most {protocol.get('max_degree', EDGES_PER_NODE):,} edges from one node"
        if cut_off := about.get("cut_off_answers"):
            support += f" (which cut off {count(cut_off, 'gold answer')})"
    context = "no context edges"
    if protocol["context"]:
        background = " and ".join(about["background"]) or "the data's own triples"
        context = f"up to {count(protocol['context'], 'context edge')} for each question, drawn from {background}"
    sentences = [
        f"The data set {study.dataset} has {count(len(study.instances), 'question')} from {', '.join(about['files'])}"
        + (f" ({about['credit']})" if about.get("credit") else "")
        + (f", after skipping {count(about['skipped'], 'invalid row')}." if about.get("skipped") else "."),
        f"Each support graph is {support}, with {context}; the seed is {protocol['seed']}.",
        *protocol_sentences(view),
        f"From a graph of n edges, each operator ({', '.join(map(title_of, study.operators))}) removes up to α·n of "
        "its candidates, rounded half to even, at least one and never all edges.",
        f"Δ is the mean of the complete graph's score minus the perturbed graph's, in points of {view.title}, at "
        f"α = {view.severity:g}, on the {view.cohort} cohort ({COHORTS[view.cohort]}) among the instances that all "
        f"{count(len(view.systems), 'system')} finished: {size(view)}.",
        "Intervals are paired 95% Bayesian bootstrap intervals, with half an unseen unit added at each extreme. Tests "
        "are paired sign-flip tests, Holm-corrected over the cells of each figure. The unit of both is "
        + ("the whole group." if study.instances["group_id"].notna().any() else "the instance."),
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


def _how_models_ran(view: View) -> list[str]:
    alike: dict[str, list[str]] = {}
    for system in (system for systems in models(view).values() for system in systems):
        kind, settings = view.study.systems.loc[system, ["kind", "settings"]]
        revision = f" at revision {str(settings['revision'])[:10]}" if settings.get("revision") else ""
        how = ", ".join(filter(None, [settings.get("backend"), settings.get("dtype"), decoding(view.study, system)]))
        mode = f", {settings.get('mode')} mode" if view.family(system) in ("prompting", "agent") else ""
        if kind == "retrieve":
            mode = f", the top {settings['k']} triples by {settings['embedder']}"
        alike.setdefault(f"{settings['model']}{revision} ({how})", []).append(f"{system} ({kind}{mode})")
    said = [f"{model} ran {', '.join(systems)}." for model, systems in alike.items()]
    if varying := [system for system in view.systems if view.study.systems.at[system, "verdict"] == VARYING]:
        said.append(f"Asked the same graph again, {', '.join(varying)} did not always give the same answer.")
    return said
