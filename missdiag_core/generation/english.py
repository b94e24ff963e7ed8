"""Words and their forms, from LemmInflect's dictionary."""

import re
from functools import cache

import lemminflect


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


PREPOSITIONS = words_of("""about across after against along among around as at before behind between by during for from
    in inside into near of off on onto out over since through throughout to toward towards under until up upon via with
    within without""")
COPULAS = words_of("is was are were")
MODALS = words_of("can cannot could may might must should will would")
ARTICLES = words_of("a an the")
_PREFIXED = re.compile(r"(up|down|co|de|re|un|pre|contra|over|under)-?([a-z]{4,})")
_ENDING = re.compile(r"...((?P<NOUN>([ts]ion|ment|ance|ence|itor|ator|ism)s?|ity|ogy)|(?P<ADJ>[ai]ble|ous))$")
_SINGULAR_VERBS = {"are": "is", "were": "was", "have": "has", "do": "does"}


@cache
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    known = lemminflect.getAllLemmas(word)
    if not known and (parts := _PREFIXED.fullmatch(word)) and (stem := verb_stem(parts[2])):
        return {"VERB": (word.removesuffix(parts[2]) + stem,)}
    if not known and (base := re.sub("^(sub|super)-?", "", word)) != word and can_be(base, "NOUN"):
        return {"NOUN": (word.removesuffix(base) + singular(base),)}
    if not known and (ending := _ENDING.search(word)):
        return {str(ending.lastgroup): (word.removesuffix("s") if ending["NOUN"] else word,)}
    return known


def can_be(word: str, *classes: str) -> bool:
    """The classes are NOUN, VERB, ADJ and ADV."""
    return any(each in _lemmas(word) for each in classes)


def verb_stem(word: str) -> str | None:
    """`work` for `works` or `worked`; None unless the word may be a verb."""
    return next(iter(_lemmas(word).get("VERB", ())), None)


def is_present(word: str) -> bool:
    """As `works` is."""
    return word.endswith("s") and verb_stem(word) not in (None, word)


def is_past(word: str) -> bool:
    """As `wrote` and `written` are."""
    return verb_stem(word) not in (None, word) and not word.endswith(("s", "ing")) and word not in COPULAS


def is_only_participle(word: str) -> bool:
    """As `written` is, and `worked` is not."""
    past = lemminflect.getAllInflections(verb_stem(word) or word, "VERB").get("VBD", (word,))
    return is_past(word) and word not in past and not word.endswith("ed")


def is_finite(word: str) -> bool:
    """Whether it can follow a singular subject as its verb."""
    return (
        word in MODALS or word in ("is", "was") or is_present(word) or (is_past(word) and not is_only_participle(word))
    )


def singular_verb(word: str) -> str:
    if word in _SINGULAR_VERBS or word in MODALS or verb_stem(word) != word:
        return _SINGULAR_VERBS.get(word, word)
    return lemminflect.getAllInflectionsOOV(word, "VERB")["VBZ"][0]


def plural_verb(word: str) -> str:
    irregular = {one: several for several, one in _SINGULAR_VERBS.items()}
    return irregular.get(word) or (is_present(word) and verb_stem(word)) or word


def singular(noun: str) -> str:
    """Of a noun phrase, such as `places of birth`."""
    before, word, after = _around_head(noun)
    return before + {"people": "person", "data": "data"}.get(word, _lemmas(word).get("NOUN", (word,))[0]) + after


def plural(noun: str) -> str:
    before, word, after = _around_head(noun)
    forms = lemminflect.getAllInflections(word, "NOUN").get("NNS", (f"{word}s",))
    return before + ("people" if word == "person" else next((each for each in forms if each != word), word)) + after


def is_plural(name: str) -> bool:
    """As "beta blockers" is. With capitals it may be one thing, as General Motors is."""
    word = head_noun(name)
    if not can_be(word, "NOUN"):
        return bool(re.fullmatch("[a-z]+[dlnrt]s", word))
    return word.islower() and word.endswith("s") and word not in _lemmas(word)["NOUN"]


def head_noun(noun: str) -> str:
    return _around_head(noun)[1]


def _around_head(noun: str) -> tuple[str, str, str]:
    first, of, rest = noun.partition(" of ")
    before, space, word = first.rpartition(" ")
    return before + space, word, of + rest


def with_article(noun: str) -> str:
    return f"{'an' if re.match('(?!u[bnrst][aeiou]|eu|one)[aeiou]', noun) else 'a'} {noun}"
