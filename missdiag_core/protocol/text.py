"""The normal forms under which names are compared."""

import re
import unicodedata

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""For a character class: Chinese, Japanese and Thai, which put no space between words."""
MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
"""Likewise, the marks that belong to their word, though a pattern takes them for no letters."""

_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "«": "»", "„": "“", "「": "」"}
# NFKC would turn 10² into 102, so raised digits are left as they are.
_NOT_RAISED = re.compile("[^²³¹⁰⁴-⁹]+")
# Only the marks of Latin, Greek and Cyrillic: in other scripts a mark is part of the letter.
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN = str.maketrans("øłđıħ’‘ʻ‐‑–—", "oldih'''----")


def normalise(name: str) -> str:
    """The form that `exact_f1` compares. An empty one matches nothing."""
    text = " ".join(_compatible(name).replace("_", " ").split())
    while text:
        if len(text) > 1 and _QUOTES.get(text[0]) == text[-1]:
            text = text[1:-1].strip()
        elif text[-1] == "." and not text.endswith(".."):
            text = text[:-1].rstrip()
        else:
            break
    return text


def fold(text: str) -> str:
    """`text` without case, accents, underscores or typographic dashes and apostrophes."""
    text = _compatible(text)
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
        text = unicodedata.normalize("NFC", bare).translate(_PLAIN)
    return " ".join(text.replace("_", " ").split())


def name_key(name: str) -> str:
    """What the spellings of a name have in common."""
    return fold(normalise(name))


def _compatible(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _NOT_RAISED.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return unicodedata.normalize("NFC", text.casefold())
