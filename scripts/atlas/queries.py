"""Question templates, and running a query on the whole graph."""

from dataclasses import dataclass

from missdiag_core.protocol.graph import Edge
from scripts.atlas.world import BORDERS, CALLING_CODE, CAPITAL, CITY_IN, CONTINENT, CURRENCY, TIME_ZONE, Step, World

_COUNTRY_OF, _NEIGHBOUR, _RULED_FROM = (CITY_IN, True), (BORDERS, True), (CAPITAL, False)
_CAPITAL, _CURRENCY, _CODE, _CONTINENT = (CAPITAL, True), (CURRENCY, True), (CALLING_CODE, True), (CONTINENT, True)
_USER_OF, _DIALLED_BY = (CURRENCY, False), (CALLING_CODE, False)


@dataclass(frozen=True)
class Template:
    name: str
    branches: tuple[tuple[Step, ...], ...]
    """One path from each source. The nodes where all of them end are the meeting points."""
    then: tuple[Step, ...]
    """The path from a meeting point to an answer."""
    wordings: tuple[str, ...]
    """None gives away whether there is one answer or several."""
    weight: int = 2

    @property
    def hops(self) -> int:
        return max(map(len, self.branches)) + len(self.then)


def _chain(name: str, steps: tuple[Step, ...], *wordings: str, weight: int = 2) -> Template:
    return Template(name, (steps,), (), wordings, weight)


def _both(name: str, first: Step, second: Step, then: tuple[Step, ...], *wordings: str) -> Template:
    return Template(name, ((first,), (second,)), then, wordings)


# fmt: off
TEMPLATES = (
    _chain("capital", (_CAPITAL,), "What is the capital of {0}?", "Which city is the capital of {0}?", weight=1),
    _chain("country_of_city", (_COUNTRY_OF,), "Which country is {0} in?", "In which country is the city of {0}?"),
    _chain("time_zone", ((TIME_ZONE, True),), "Which time zone is {0} in?", "What is the time zone of {0}?", weight=1),
    _chain("neighbours", (_NEIGHBOUR,), "Which countries border {0}?", "Which countries share a border with {0}?"),
    _chain("city_capital", (_COUNTRY_OF, _CAPITAL),
           "What is the capital of the country that {0} is in?", "{0} lies in a country with which capital?"),
    _chain("city_currency", (_COUNTRY_OF, _CURRENCY),
           "What is the currency code of the country where {0} is?", "Which currency code is used in the city of {0}?"),
    _chain("city_continent", (_COUNTRY_OF, _CONTINENT),
           "On which continent is the country of {0}?", "Which continent is the city of {0} on?", weight=1),
    _chain("capital_code", (_RULED_FROM, _CODE),
           "What is the calling code of the country whose capital is {0}?",
           "{0} is the capital of a country with which calling code?", weight=1),
    _chain("code_capital", (_DIALLED_BY, _CAPITAL),
           "What is the capital of the country with the calling code {0}?",
           "The calling code {0} belongs to a country with which capital?", weight=1),
    _chain("city_neighbours", (_COUNTRY_OF, _NEIGHBOUR),
           "Which countries border the country that {0} is in?", "{0} is in a country that borders which countries?",
           weight=1),
    _chain("city_neighbour_capitals", (_COUNTRY_OF, _NEIGHBOUR, _CAPITAL),
           "What are the capitals of the countries that border the country of {0}?",
           "Which cities are capitals of countries bordering the one that {0} is in?", weight=1),
    _both("between", _NEIGHBOUR, _NEIGHBOUR, (),
          "Which country borders both {0} and {1}?", "Which neighbour of {0} also borders {1}?"),
    _both("neighbour_with_currency", _NEIGHBOUR, _USER_OF, (),
          "Which neighbour of {0} has the currency code {1}?", "Which country borders {0} and pays in {1}?"),
    _both("between_capital", _NEIGHBOUR, _NEIGHBOUR, (_CAPITAL,),
          "What is the capital of the country that borders both {0} and {1}?",
          "A country borders {0} as well as {1}. What is its capital?"),
    _both("neighbour_with_currency_capital", _NEIGHBOUR, _USER_OF, (_CAPITAL,),
          "What is the capital of the neighbour of {0} whose currency code is {1}?",
          "Which city is the capital of the country that borders {0} and pays in {1}?"),
    Template("between_city_code", ((_COUNTRY_OF, _NEIGHBOUR), (_NEIGHBOUR,)), (_CODE,), (
        "What is the calling code of the country that borders both {1} and the country of {0}?",
        "A country borders {1} and the country that {0} is in. What is its calling code?")),
    Template("between_cities_capital", ((_COUNTRY_OF, _NEIGHBOUR), (_RULED_FROM, _NEIGHBOUR)), (_CAPITAL,), (
        "What is the capital of the country that borders both the country of {0} and the one whose capital is {1}?",
        "Which city is the capital of a common neighbour of the country of {0} and the country whose capital is {1}?")),
)
# fmt: on


def walk(world: World, start: str, steps: tuple[Step, ...]) -> dict[str, set[Edge]]:
    """Each node at the end of `steps`, with the edges on the ways to it."""
    reached: dict[str, set[Edge]] = {start: set()}
    for step in steps:
        further: dict[str, set[Edge]] = {}
        for node, proof in reached.items():
            for end, edge in world.follow(node, step):
                further.setdefault(end, set()).update(proof, [edge])
        reached = further
    return reached


def run_query(world: World, template: Template, sources: tuple[str, ...]) -> tuple[list[str], set[Edge]]:
    """The answers, and the edges that prove them."""
    branches = [walk(world, source, steps) for source, steps in zip(sources, template.branches, strict=True)]
    answers: set[str] = set()
    proof: set[Edge] = set()
    for meeting in set.intersection(*map(set, branches)):
        for answer, edges in walk(world, meeting, template.then).items():
            answers.add(answer)
            proof.update(edges, *(branch[meeting] for branch in branches))
    return sorted(answers), proof


def backwards(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple((relation, not forward) for relation, forward in reversed(steps))
