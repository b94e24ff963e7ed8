"""What a question asks for. The steps on the way to its answer have its other words, and lack this one."""

import re

from missdiag_core.protocol.text import fold
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.items import Items

# What is asked for is a property of something that the question only describes.
_PHRASE = r"(?P<phrase>(?:(?!of\b)[a-z]+ ?){1,3}?)"
_ASKS = r"\b(?P<word>what|who|which)(?: [a-z]+)? (?P<verb>is|are|was|were)"
_CHAINS = [
    re.compile(rf"{_ASKS} the {_PHRASE} of (?:(?:the|an?) .*\b(?:that|which|whose|who|where|of|by|with)\b|.*'s )"),
    re.compile(rf"{_ASKS} (?:its|their|his|her) {_PHRASE}\W*\Z"),
    re.compile(rf"\b(?:with|has|have) (?P<word>which|what) (?P<verb>){_PHRASE}\W*\Z"),
]
_TYPE = re.compile(r"\b(?:which|what) (?!is |are |was |were |do |does |did )\w+")
_ENDING = re.compile(r"(?<=\w\w)(?:e[ds]?|s)\Z")
_RESTATED_SHARE = 0.6


def last_step(question: str) -> tuple[str, str] | None:
    """For "What is the capital of the country that Kara is in?": "What is the capital?", and "capital"."""
    found = next(filter(None, (pattern.search(fold(question)) for pattern in _CHAINS)), None)
    if not found:
        return None
    phrase = found["phrase"].strip()
    return f"{'Who' if found['word'] == 'who' else 'What'} {found['verb'] or 'is'} the {phrase}?", phrase


def is_to_the_point(text: str, items: Items) -> bool:
    """Whether `text` has the "capital" of "What is the capital of ...?", or the "born" of "Where was ... born?"."""
    question = items.question
    if step := last_step(question):
        return not set(stems(step[1])[-1:]).isdisjoint(stems(fold(text)))
    for name in reversed(items.names.mentions(question)):
        question = question[: name.start] + question[name.end :]
    asked = stems(question := _without_type(question))
    ends_with_it = re.match(r"\W*(?:where|when|\w* ?(?:do|does|did))\b", question)
    return bool(asked) and asked[-1 if ends_with_it else 0] in stems(fold(text))


def is_its_type(text: str, question: str) -> bool:
    """Whether `text` has the "city" of "Which city"."""
    kind = _TYPE.search(fold(question))
    return bool(kind and {*stems(kind[0])} & {*stems(fold(text))})


def restates(sentence: str, items: Items) -> bool:
    """Whether `sentence` is to the point, and has most of the question's words."""
    asked = set(stems(_without_type(items.question)))
    return is_to_the_point(sentence, items) and len(asked & {*stems(fold(sentence))}) >= _RESTATED_SHARE * len(asked)


def stems(folded: str) -> list[str]:
    return [_ENDING.sub("", word)[:5] for word in re.findall(r"\w\w+", folded) if word not in wording.COMMON]


def _without_type(question: str) -> str:
    """An answer need not repeat the "city" of "Which city"."""
    return _TYPE.sub("", fold(question), count=1)
