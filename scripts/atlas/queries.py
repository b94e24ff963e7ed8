"""Question templates: queries, each with its wordings."""

from dataclasses import dataclass

from missdiag_core.generation.queries import Query, Step
from scripts.atlas.world import BORDERS, CALLING_CODE, CAPITAL, CITY_IN, CONTINENT, CURRENCY, TIME_ZONE

_COUNTRY_OF, _NEIGHBOUR, _RULED_FROM = (CITY_IN, True), (BORDERS, True), (CAPITAL, False)
_CAPITAL, _CURRENCY, _CODE, _CONTINENT = (CAPITAL, True), (CURRENCY, True), (CALLING_CODE, True), (CONTINENT, True)
_USER_OF, _DIALLED_BY = (CURRENCY, False), (CALLING_CODE, False)


@dataclass(frozen=True)
class Template(Query):
    name: str
    wordings: tuple[str, ...]
    """None gives away whether there is one answer or several."""
    weight: int = 2


def _chain(name: str, steps: tuple[Step, ...], *wordings: str, weight: int = 2) -> Template:
    return Template((steps,), (), name, wordings, weight)


def _both(name: str, first: Step, second: Step, then: tuple[Step, ...], *wordings: str) -> Template:
    return Template(((first,), (second,)), then, name, wordings)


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
    Template(((_COUNTRY_OF, _NEIGHBOUR), (_NEIGHBOUR,)), (_CODE,), "between_city_code", (
        "What is the calling code of the country that borders both {1} and the country of {0}?",
        "A country borders {1} and the country that {0} is in. What is its calling code?")),
    Template(((_COUNTRY_OF, _NEIGHBOUR), (_RULED_FROM, _NEIGHBOUR)), (_CAPITAL,), "between_cities_capital", (
        "What is the capital of the country that borders both the country of {0} and the one whose capital is {1}?",
        "Which city is the capital of a common neighbour of the country of {0} and the country whose capital is {1}?")),
)
# fmt: on


def backwards(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple((relation, not forward) for relation, forward in reversed(steps))
