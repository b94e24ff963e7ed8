"""A query in English. Nothing here knows the answers, so no wording can tell what or how many they are."""

import re
from collections.abc import Sequence
from itertools import chain, count

from missdiag_core.generation.labelled import DESCRIBED
from missdiag_core.generation.queries import Query, Step
from missdiag_core.generation.relations import COPULAS, NOUN, QUOTED, VERB, Relation, present_stem, read_relation
from missdiag_core.protocol.descriptions import FAR, NEAR

_SOMETHING = "an entity"


def question_for(query: Query, sources: Sequence[str]) -> str:
    """The question that `query` answers. `sources` has the name of each branch's source."""
    names = [" ".join(name.replace("_", " ").split()) for name in sources]
    text = _Text(names, query)
    if query.shape == "chain":
        return text.ask(names[0], [*query.branches[0], *query.then])
    # After a relative clause, it would be unclear what an "and" goes on with.
    ends = [
        (text.phrase(name, steps[:-1], relative=False), steps[-1])
        for name, steps in zip(names, query.branches, strict=True)
    ]
    predicates = list(filter(None, (_predicate(*end) for end in ends)))
    if len(predicates) == len(ends) and not query.then:
        return text.ending(f"who or what {' and '.join(predicates)}?")
    meeting = text.variable()
    if len(predicates) == len(ends):
        text.state(f"{meeting} {' and '.join(predicates)}")
    else:
        for known, step in ends:
            text.state(_statement(known, step, meeting))
    return text.ask(meeting, query.then)


class _Text:
    """Where one phrase would be hard to follow, a statement gives the entity a letter and the question goes on."""

    def __init__(self, names: Sequence[str], query: Query) -> None:
        self._names = tuple(names)
        self._sentences: list[str] = []
        taken = re.findall(r"\w+", " ".join([*names, *(name for name, _ in query.steps)]))
        letters = [letter for letter in "XYZWVU" if letter not in taken]
        self._letters = chain(letters, (f"X{number}" for number in count(1)))

    def variable(self) -> str:
        return next(self._letters)

    def state(self, sentence: str) -> None:
        sentence = sentence if sentence.startswith(self._names) else sentence[0].upper() + sentence[1:]
        self._sentences.append(sentence if sentence.rstrip("”").endswith(tuple(".!?。！？")) else f"{sentence}.")

    def ending(self, question: str) -> str:
        self.state(question)
        return " ".join(self._sentences)

    def phrase(self, known: str, steps: Sequence[Step], relative: bool = True) -> str:
        """A noun phrase for where `steps` lead from `known`. With `relative`, it may have one relative clause."""
        for step in steps:
            clause = _relative_clause(known, step) if relative and _SOMETHING not in known else None
            known = _attribute(known, step) or clause or self._lettered(known, step)
        return known

    def ask(self, known: str, steps: Sequence[Step]) -> str:
        if steps:
            known = self.phrase(known, steps[:-1])
            if question := _question(known, steps[-1]):
                return self.ending(question)
            known = self._lettered(known, steps[-1])
        return self.ending(f"who or what is {known}?")

    def _lettered(self, known: str, step: Step) -> str:
        letter = self.variable()
        self.state(_statement(known, step, letter))
        return letter


def _form(step: Step) -> str:
    return DESCRIBED if step[0].startswith(DESCRIBED) else read_relation(step[0]).form


def _statement(known: str, step: Step, sought: str) -> str:
    """That `step` leads from `known` to `sought`."""
    if _form(step) == DESCRIBED:
        sentence = step[0].removeprefix(DESCRIBED)
        filled = sentence.replace(NEAR, known).replace(FAR, sought)
        return filled if NEAR in sentence and FAR in sentence else f"{known} is linked to {sought} by “{filled}”"
    if predicate := _predicate(known, step):
        return f"{sought} {predicate}"
    return f"{known} {_said_of_head(step[0], sought)}"


def _said_of_head(name: str, tail: str) -> str:
    relation = read_relation(name)
    if relation.form != NOUN:
        return f"{relation.words} {tail}" if relation.form == VERB else f"has the link “{relation.words}” to {tail}"
    if relation.plural:
        return f"has {tail} among its {relation.words}"
    is_phrase = tail.startswith(("the ", _SOMETHING))
    return f"has {tail} as its {relation.words}" if is_phrase else f"has the {relation.words} {tail}"


def _predicate(known: str, step: Step) -> str | None:
    """What can be said with the sought entity as its subject, if anything."""
    if _form(step) == DESCRIBED:
        return None
    relation = read_relation(step[0])
    if attribute := _attribute(known, step):
        return f"is one of {attribute}" if relation.plural else f"is {attribute}"
    return _said_of_head(step[0], known) if not step[1] or relation.symmetric else None


def _attribute(known: str, step: Step) -> str | None:
    return f"the {read_relation(step[0]).words} of {known}" if _form(step) == NOUN and step[1] else None


def _whose(known: str, step: Step) -> str:
    relation = read_relation(step[0])
    return f"whose {relation.words} {'include' if relation.plural else 'is'} {known}"


def _relative_clause(known: str, step: Step) -> str | None:
    if _form(step) == NOUN:
        return f"{_SOMETHING} {_whose(known, step)}"
    predicate = _predicate(known, step)
    return f"{_SOMETHING} that {predicate}" if predicate else None


def _question(known: str, step: Step) -> str | None:
    """None where the step must be stated first."""
    if _form(step) == DESCRIBED:
        return None
    relation = read_relation(step[0])
    if attribute := _attribute(known, step):
        return f"{'who' if relation.of_people else 'what'} {'are' if relation.plural else 'is'} {attribute}?"
    if relation.form == NOUN:
        return f"{_whose(known, step)}?"
    if predicate := _predicate(known, step):
        return f"who or what {predicate}?"
    if _SOMETHING in known:
        return None
    if relation.form == QUOTED:
        return f"what does {known} have the link “{relation.words}” to?"
    return _verb_question(known, relation)


def _verb_question(subject: str, relation: Relation) -> str:
    verb, kind = relation.verb_and_kind
    first, *rest = verb.split()
    who = "who or what" if rest[-1:] in ([], ["by"], ["with"], ["to"]) else "what"
    asked = f"which {kind}" if kind else who
    if first in COPULAS:
        return " ".join([asked, first, subject, *rest]) + "?"
    if stem := present_stem(first):
        return " ".join([asked, "does", subject, stem, *rest]) + "?"
    return f"{subject} {verb} {asked.replace('who or', 'whom or')}?"
