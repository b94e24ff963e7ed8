"""Dates and numbers, compared by value."""

import re
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

_NUMBER = re.compile(r"[+-]?(\d{1,3}(,\d{3})+|0|[1-9]\d*)(\.\d+)?")
_MIDNIGHT = re.compile(r"t00:00:00(\.0+)?(z|\+00:00)?$")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
# Forms such as 01/02/2024 are left out: they name two days.
_DATE_FORMATS = ("%Y-%m-%d", "%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y")
_MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sep|nov|dec)(t?ember)?|oct(ober)?"
_IN_DIGITS = re.compile(rf"[^\w]*\d([\W\d]|(?<=\d)[te](?=[\d+-]))*(z|bce?)?|({_MONTH}),? \d{{4}}")
_SMALL_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty"""
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL_NUMBERS.split())}


@lru_cache(maxsize=2**16)
def value_of(folded: str) -> Decimal | date | None:
    """The number or the day that the whole of a folded name stands for. `007` is a code, not a number."""
    if folded in NUMBER_WORDS:
        return Decimal(NUMBER_WORDS[folded])
    if _NUMBER.fullmatch(folded):
        return Decimal(folded.replace(",", ""))
    if not re.search(r"\d{4}", folded):
        return None
    text = _ORDINAL_ENDING.sub("", _MIDNIGHT.sub("", folded.lstrip("+"))).replace(",", "").replace(" of ", " ")
    for layout in _DATE_FORMATS:
        try:
            return datetime.strptime(text, layout).date()
        except ValueError:
            continue
    return None


def is_quantity(folded: str) -> bool:
    """Whether a folded name is a number, a date or a time, also one that is too vague for `value_of`."""
    return bool(_IN_DIGITS.fullmatch(folded)) or value_of(folded) is not None


def same_value(first: str, second: str) -> bool | None:
    """Whether two folded names are the same number or day; None if neither is one."""
    values = value_of(first), value_of(second)
    if values == (None, None):
        return None
    # Wikidata writes a bare year as midnight on its first day.
    stamp, other = sorted((first, second), key=len, reverse=True)
    if _MIDNIGHT.search(stamp) and stamp.lstrip("+").startswith(f"{other}-01-01t"):
        return True
    return values[0] == values[1]
