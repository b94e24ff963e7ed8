"""A query in English. Of the answers it knows only their kind, so it cannot tell which or how many they are."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

from missdiag_core.generation import english
from missdiag_core.generation.english import COPULAS, MODALS, PREPOSITIONS
from missdiag_core.generation.relations import NUMBER, PERSON, THING
from missdiag_core.protocol.descriptions import FAR, NEAR

_ROLE = re.compile(rf"{FAR} is (?P<article>the|an?) (?P<noun>[a-z -]+) of {NEAR}")
_PLACE = re.compile(
    rf"{NEAR} (is |was )?((?P<event>born|died|founded|established)|based|located|headquartered|situated|educated|found"
    rf"|deployed|stored|expressed|live[sd]|occurs|operates|works)(?P<at> in| at) {FAR}"
)
_AGREEING = re.compile(rf"(?:(?<=^{NEAR} )|(?<=that {NEAR} ))\w+|\b(does|(?<!^{FAR} )(is|was))(?= {NEAR} \w)")
"""The verb whose subject is what is known."""
_ORDINALS = ("", "second ", "third ", "fourth ", "fifth ")


@dataclass(frozen=True)
class Leg:
    """One step of a query, in words."""

    sentences: tuple[str, ...]
    """With the blanks `NEAR` for what is known and `FAR` for what is sought. One without `FAR` is a whole question."""
    kind: str = ""
    """What all that the step reaches are: a noun, `PERSON` or `THING`."""
    many: bool = False
    """Whether such a step often reaches several nodes, anywhere in the graph."""
    is_only: bool = False
    """Whether it reaches one node here. It matters only on the way to the answers."""
    is_prose: bool = False

    @property
    def statement(self) -> str | None:
        """Where there is a choice, the one whose subject is sought."""
        return min((each for each in self.sentences if FAR in each), key=lambda each: each[0] != FAR, default=None)


def question_for(branches: Sequence[tuple[str, Sequence[Leg]]], then: Sequence[Leg]) -> str:
    """Each branch is a source's name and the legs from it. `then` leads on from where the branches meet."""
    branches = [(" ".join(name.replace("_", " ").split()), legs) for name, legs in branches]
    text = _Text([name for name, _ in branches], [*(leg for _, legs in branches for leg in legs), *then])
    if len(branches) == 1:
        return text.ask(branches[0][0], [*branches[0][1], *then])
    # After a relative clause, it would be unclear what an "and" goes on with.
    ends = [(text.phrase(name, legs[:-1]), _Clause(legs[-1])) for name, legs in branches]
    (first, one), (second, two) = sorted(ends, key=lambda end: (bool(end[1].predicate), end[0] not in text.names))
    noun = one.noun or two.noun
    who = max(one.who, two.who, key=lambda who: (who == "what", " or " not in who, len(who)))
    is_named = one.is_simple and two.is_simple and not (one.leg.is_prose or two.leg.is_prose)
    if is_named and one.predicate and two.predicate:
        both = text.joined(one.predicate, first, two.predicate, second)
        if not then:
            return text.ending(f"{who} {both}?")
        new, meeting = text.introduce(noun)
        text.state(f"{new} {both}")
    elif is_named and not then and one.text.endswith(FAR):
        among = text.filled(f"of the {english.plural(noun or 'entity')} that {one.text[:-2]}", first)
        return text.ending(f"{among}, {text.filled(two.fronted('which'), second)}{' too' * (one.text == two.text)}?")
    else:
        new, meeting = text.introduce(noun, by_letter=not (one.is_simple and two.is_simple))
        text.state(text.filled(one.text, first, new))
        text.state(text.filled(two.text, second, f"the same {noun or 'entity'}" if meeting != new else new))
        if not then:
            return text.ending(f"{who} is {meeting if meeting == new else 'it'}?")
    return text.ask(meeting, then)


def _kinded(blank: str, text: str) -> re.Match[str] | None:
    """Where a noun introduces a blank, as in "needs the medication X"."""
    found = re.search(rf"(?<= )the ((?:(?!the |that )[a-z-]+ ){{1,3}}){blank}", text)
    return found if found and PREPOSITIONS.isdisjoint(found[1].split()) else None


class _Clause:
    """A leg's statement, taken apart."""

    def __init__(self, leg: Leg) -> None:
        self.leg, self.text, kind = leg, leg.statement or "", leg.kind
        if named := _kinded(FAR, self.text):
            self.text, kind = self.text.replace(named[0], FAR), named[1].strip()
        if kind == PERSON:
            self.text = self.text.replace(f"{NEAR} as its ", f"{NEAR} as their ")
        self.noun = "" if kind == THING else kind
        self.who = {"": "who or what", PERSON: "who", THING: "what", NUMBER: "what"}.get(kind, f"which {kind}")
        subject, self._verb, self._rest = [*self.text.split(" ", 2), "", ""][:3]
        verb = self._rest.partition(" ")[0] if self._verb.endswith("ly") else self._verb
        self.is_simple = subject in (NEAR, FAR) and english.is_finite(verb) and not self.text.endswith(".")
        self.predicate = self.text[2:] if self.is_simple and subject == FAR else None
        """What it says of the sought entity, if that is its subject."""
        says_kind = re.match(rf"{FAR} is (an?|the) ([a-z-]+ )?{re.escape(kind)} ", self.text)
        if says_kind and self.who.startswith("which "):
            self.who = "what"
        self.role = None if leg.is_prose else _ROLE.fullmatch(self.text)

    def question(self) -> str | None:
        """With the blank `NEAR`. None if the clause must be stated first."""
        if asked := next((each for each in self.leg.sentences if FAR not in each), None):
            return asked
        if self.role and (self.role["article"] == "the" or self.leg.many or self.leg.kind):
            who = "who" if self.leg.kind == PERSON else "what"
            several = f"are the {english.plural(self.role['noun'])} of {NEAR}"
            return f"{who} {several if self.leg.many else self.predicate}?"
        if not self.is_simple:
            return None
        if self.who.endswith("what") and (place := _PLACE.fullmatch(self.text)):
            who = "when" if self.leg.kind == NUMBER and place["event"] else "where"
            return f"{self.fronted(who).removesuffix(place['at'])}?"
        stays_singular = re.match(rf"{FAR} (\w+ly|(is|was) (an?|the)) ", self.text)  # "is a cause of"
        if stays_singular or not (self.leg.many and self.who.startswith("which ")):
            return f"{self.fronted(self.who)}?"
        who = f"which {english.plural(self.noun)}"
        rest = self._rest.replace(f"{NEAR} as its ", f"{NEAR} as their ")
        return f"{who} {english.plural_verb(self._verb)} {rest}?" if self.predicate else f"{self.fronted(who)}?"

    def fronted(self, who: str) -> str:
        """The words of the question that begins with `who`."""
        if self.predicate:
            return f"{who} {self.predicate}"
        adverb, verb, rest = "", self._verb, self._rest
        if verb.endswith("ly") and not english.is_finite(verb):
            adverb, (verb, _, rest) = f"{verb} ", rest.partition(" ")
        is_helper = verb in ("has", "had") and english.is_past(rest.partition(" ")[0])
        if not (verb in COPULAS | MODALS or is_helper or rest.startswith("not ")):
            verb, rest = "does" if english.is_present(verb) else "did", f"{english.verb_stem(verb)} {rest}"
        return f"{who} {verb} {NEAR} {adverb}{rest}".replace(f" {FAR}", "")

    def relative(self) -> str | None:
        """A noun phrase for what is sought, with the blank `NEAR`."""
        if not self.is_simple or self.leg.is_prose or not (self.predicate or self.text.endswith(FAR)):
            return None
        noun = self.noun or "entity"
        start = f"the {noun}" if self.leg.is_only else english.with_article(noun)
        return f"{start} {'who' if noun == PERSON and self.predicate else 'that'} {self.predicate or self.text[:-2]}"


class _Text:
    """Where one phrase would be hard to follow, a statement brings in the entity and the question goes on."""

    def __init__(self, names: Sequence[str], legs: Sequence[Leg]) -> None:
        self.names = set(names)
        self._sentences: list[str] = []
        self._nouns: Counter[str] = Counter()
        taken = re.findall(r"\w+", " ".join([*names, *(sentence for leg in legs for sentence in leg.sentences)]))
        letters = [letter for letter in "XYZWVU" if letter not in taken]
        self._letters = chain(letters, (f"X{number}" for number in count(1)))

    def introduce(self, noun: str, by_letter: bool = False) -> tuple[str, str]:
        """What to call an entity at first, and from then on."""
        noun = noun or "entity"
        if by_letter or self._nouns[noun] == len(_ORDINALS):
            return (letter := next(self._letters)), letter
        ordinal = _ORDINALS[self._nouns[noun]]
        self._nouns[noun] += 1
        return f"a {ordinal or 'certain '}{noun}", f"that {ordinal}{noun}"

    def filled(self, sentence: str, known: str, sought: str = "") -> str:
        if known not in self.names and (named := _kinded(NEAR, sentence)):
            sentence = sentence.replace(named[0], NEAR)
        if known not in self.names or known.lower().startswith(("the ", "a ")):
            sentence = re.sub(rf"\b(the|an?) {NEAR}", NEAR, sentence)
        if known in self.names and english.is_plural(known):
            sentence = _AGREEING.sub(lambda verb: english.plural_verb(verb[0]), sentence, count=1)
        if known.startswith("that "):
            noun = re.escape(known.removeprefix("that "))
            sentence = re.sub(rf"(?<={NEAR}) as (an?|its|their) {noun}\b", "", sentence)
            known = known.replace("that", "this", f"that {NEAR}" in sentence)
        return sentence.replace(FAR, sought).replace(NEAR, known)

    def joined(self, one: str, first: str, two: str, second: str) -> str:
        """Two predicates, each with what is known in it. What they share is said once."""
        if one == two and one.endswith(NEAR):
            if not (named := _kinded(NEAR, one)):
                return self.filled(one, f"both {first} and {second}")
            if self.names.issuperset((first, second)):
                return one.replace(named[0], f"the {english.plural(named[1].strip())} {first} and {second}")
        roles = [re.fullmatch(rf"has {NEAR} as (an?|its|their) (.*)", each) for each in (one, two)]
        if one == two and roles[0]:
            return f"has both {first} and {second} as {english.plural(roles[0][2])}"
        if all(roles) or all(re.match("is (an?|the) ", each) for each in (one, two)):
            two = two.partition(" ")[2]
        return f"{self.filled(one, first)} and {self.filled(two, second)}"

    def state(self, sentence: str) -> None:
        is_name = any(sentence.startswith(name) and not re.fullmatch("[a-z ]+", name) for name in self.names)  # as mRNA
        sentence = sentence if is_name else sentence[0].upper() + sentence[1:]
        self._sentences.append(sentence if sentence.rstrip("”").endswith(tuple(".!?。！？")) else f"{sentence}.")

    def ending(self, question: str) -> str:
        self.state(question)
        return " ".join(self._sentences)

    def phrase(self, known: str, legs: Sequence[Leg]) -> str:
        """A short noun phrase for where `legs` lead from `known`."""
        for clause in map(_Clause, legs):
            if clause.role and clause.predicate:
                known = self.filled(clause.predicate.removeprefix("is "), known)
            else:
                known = self._stated(known, clause)
        return known

    def ask(self, known: str, legs: Sequence[Leg]) -> str:
        last = _Clause(legs[-1])
        question = last.question()
        before = _Clause(legs[-2]) if len(legs) > 1 else None
        # A relative clause reads well only at the end of the question.
        is_at_end = question and question.endswith(f"{NEAR}?")
        if before and not before.role and is_at_end and (relative := before.relative()):
            known = self.filled(relative, self.phrase(known, legs[:-2]))
        else:
            known = self.phrase(known, legs[:-1])
        if question and known == f"that {last.noun}" and last.noun != PERSON and self._nouns.total() == 1:
            known = "it"  # in place of "Which team does that team support?"
        return self.ending(self.filled(question, known) if question else f"who or what is {self._stated(known, last)}?")

    def _stated(self, known: str, clause: _Clause) -> str:
        new, again = self.introduce(clause.noun, by_letter=not clause.is_simple)
        self.state(self.filled(clause.text, known, new))
        return again
