"""From one line that gives answers to those answers: separators, markup and remarks. A known name is never cut."""

import re

from missdiag_core.protocol.text import fold
from missdiag_core.scoring.replies import wording
from missdiag_core.scoring.replies.names import Names

BULLET = re.compile(r"\s*(?:[-*+•·–—]\s+|\(?\d{1,3}[.)]\s+|\d{1,3}、|[•·]|\(?[a-h]\)\s+)")
_BARS = re.compile(r"([|｜\t]|;|；)")
_COMMAS = re.compile(r"(,\s+(?:and\s+|or\s+)?|\s(?:and|or|as well as|&)\s|[、，]|和|,(?=[^\W\d]))")
# The last group that matches is what is wrapped.
_WRAPPED = re.compile(
    r"""(\*{1,3}|__|`{1,3}|\${1,2}) ((?:(?!\1).)+) \1 | _([^_]+)_     # emphasis, code and maths
    | \[([^\[\]]+)\] (?:\([^()]*\))? | \[\[([^\[\]]+)\]\]             # brackets and links
    | \{([^{}]+)\} | <([^<>]+)> | ["“«「《] ([^"“”«»「」《》]+?) ,?["”»」》]
    | <(?:b|strong|em|i)> ([^<>]+) </\w+> | \\(?:text\w*|math\w+) \{([^{}]+)\}""",
    re.VERBOSE,
)
_HEDGE = re.compile(
    r"(?:(?:most )?(?:probably|likely)|perhaps|maybe|possibly|clearly|simply|therefore|thus|actually|definitely"
    r"|both|either|only|just|indeed),? ",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"\s?[(（\[]|[:：]\s|：|\s[-–—]{1,2}\s|—|[.!]\s|。"
    r"|,?\s(?=(?:because|since|which|who|based on|according to|as (?:it|the|per|stated|shown)|but|although|though)\b)"
    r"|,\s(?=(?:the|a|an|as|not|with|located|known)\s)"
)
_ASIDE = re.compile(r"\b(?:not|note|facts?|from|memory|guess|probably|likely|see|source|inferred|q\d+)\b", re.I)
_NAME_GOES_ON = re.compile(r"(?:jr|sr|inc|ltd|llc|co|d\.c|[ivx]+|\d{4}|\d+(?:st|nd|rd|th) .*)\.?", re.IGNORECASE)
_ABBREVIATION = re.compile(r"(?:\b[A-Z]|\b(?:St|Mt|Dr|Mr|Mrs|Ms|Jr|Sr|No|Vol|vs?|Inc|Co|Bros|Prof|Gen|Ft))\Z")
_APPOSITION = re.compile(r",? ?(?:the|a|an|as|which|who|with|located|known)\s")
_GOES_ON = re.compile(rf"{_APPOSITION.pattern}[^.,]*,|[(（][^()（）]*[)）],? ?(?!(?:and|or|because) )[^\W\d_A-Z]")
_PIECES_IN_A_NAME = 6
_LONGEST_UNSPACED = 4
_LONGEST_ITEM = 1000


class Items:
    """Reads lines for one question."""

    def __init__(self, names: Names, question: str) -> None:
        self.names, self.question = names, question
        self._folded_question = fold(question)

    def in_question(self, name: str) -> bool:
        """Whether the question itself contains `name`."""
        wanted = fold(name).rstrip(".")
        pattern = rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])"
        return wanted in self._folded_question and bool(re.search(pattern, self._folded_question))

    def is_answer(self, name: str) -> bool:
        """Whether `name` is more than what stands in the place of an answer, as N/A does unless a node is called so."""
        return name in self.names or bool(name and not wording.is_no_answer(name))

    def begins_with_name(self, text: str, beyond: int) -> bool:
        """Whether a known name runs past what looks like a verdict or a bullet: "Yes, Minister", "1. FC Köln"."""
        start = len(text) - len(text.lstrip(' *"[{'))
        return any(each.start == start < beyond < each.end for each in self.names.mentions(text[:200]))

    def of(self, line: str) -> list[str] | None:
        """The names that `line` consists of; None if it is a sentence, or holds no name."""
        line = self.unwrap(line)
        if line in self.names:
            return [line]
        pieces = self._split(_BARS, line)
        if len(pieces) > 1 and ";" in line and line.count("(") == line.count(")") == 1:
            # A semicolon inside a remark separates nothing.
            pieces = [line] if line.index("(") < line.index(";") < line.index(")") else pieces
        found = [self._without_remark(piece) for piece in pieces]
        if not found or found[0] is None:
            return None
        return [name for names in found for name in names or ()] or None

    def alone_in(self, line: str) -> list[str] | None:
        """As `of`, for a line that no bullet marks as an item. It may be a sentence that only begins with a name."""
        names = self.of(line)
        if not names or self.unwrap(line) in self.names:
            return names
        if any(name not in self.names and self._says_something(name, line) for name in names):
            return None
        after = line.rpartition(names[-1])[2].strip(' *_`"”》」.!。')
        if not after:
            return names
        if names[0] not in self.names and after[0] in ":：" and "**" not in line:
            # "Error: the query failed" has a label, and no name.
            return None
        # "Ibsen, a playwright, died in Oslo" goes on after its remark. And the question's subject is seldom its answer.
        is_subject = bool(_APPOSITION.match(after)) and (self.in_question(names[0]) or names[0] not in self.names)
        names_more = after[0] in "(（" and self.names.mentions(re.sub(r"[(（][^()（）]*[)）]?", "", after))
        return None if is_subject or names_more or _GOES_ON.match(after) else names

    def _says_something(self, name: str, line: str) -> bool:
        """Whether what passed for an unknown name is a clause, such as "Serbs speak Serbian"."""
        if wording.is_no_answer(name):
            return False
        if wording.is_unspaced(name):
            has_subject = any(self.in_question(each.text) for each in self.names.mentions(name))
            is_punctuated = bool(re.search(r"[，。！？]", line))
            return has_subject or (is_punctuated and (len(name) > _LONGEST_UNSPACED or name != line.rstrip("。")))
        words, plain = name.split(), wording.plain_words(name)
        if not plain or len(words) < 3 or words[0][0].islower():
            return False
        ends_in_name = not words[-1][0].islower()
        return (
            ends_in_name
            or line.rstrip('*"').endswith((".", "!"))
            or any(map(self.in_question, set(plain) - {words[-1]}))
        )

    def unwrap(self, text: str) -> str:
        """`text` without the emphasis, quotes and brackets around it, unless they belong to a known name."""
        text = text.strip()
        for _ in range(6):
            if len(text) > _LONGEST_ITEM:
                return text[1:-1] if text[0] + text[-1] == "[]" else text
            bare = text.rstrip(".,。!? ")
            if text in self.names and text[:1] not in '"“_`«「':
                return text if self.names.spells(text) else text.removesuffix(".")
            if self.names.spells(text):
                return text
            if bare in self.names and bare != text:
                text = bare
            elif wrapped := _WRAPPED.fullmatch(bare):
                text = wrapped[wrapped.lastindex or 0].strip()
            elif text.count("**") == 1 and (text.startswith("**") or bare.endswith("**")):
                text = text.replace("**", "").strip()
            else:
                break
        return text

    def _without_remark(self, text: str) -> list[str] | None:
        text = self.unwrap(text)
        if text in self.names:
            return [text]
        if hedge := _HEDGE.match(text):
            rest = self.unwrap(text[hedge.end() :])
            text = rest if hedge[0].islower() or rest in self.names else text
        if (whole := self._series(text)) and all(name in self.names for name in whole):
            return whole
        cuts = list(_REMARK.finditer(text, 1, _LONGEST_ITEM))[:_PIECES_IN_A_NAME]
        # The longest known name first, so that "Mercury (planet) (a guess)" keeps its first brackets.
        for only_known in (True, False):
            for cut in reversed(cuts) if only_known else cuts:
                head, rest = self._series(self.unwrap(text[: cut.start()])), text[cut.end() :]
                known = head is not None and all(name in self.names for name in head)
                if head is None or known != only_known:
                    continue
                if cut[0].strip() in (":", "：", "—") and (not known or self.in_question(head[0])):
                    value = self._series(self.unwrap(rest))
                    if value and all(name in self.names for name in value):
                        return value
                if not known and self._begins_sentence(head[0], cut[0]):
                    continue
                if _is_remark(text[: cut.start()], cut[0].strip(), rest, known):
                    return head + self._after_brackets(cut[0], rest)
        return whole

    def _begins_sentence(self, head: str, mark: str) -> bool:
        """Whether `head` is the start of a sentence, such as "No doubt" or "Oslo serves", and no name."""
        if mark.strip() not in ("", ",", ".", "!"):
            return False
        opener = re.split(r"[ '’]", head.lower())[0]
        if opener in wording.COMMON and opener != "the":
            return True
        return bool(wording.plain_words(head) and self.names.mentions(head))

    def _after_brackets(self, mark: str, rest: str) -> list[str]:
        """The further names of "Oslo (Norway), Bern (Switzerland)"."""
        if "(" not in mark:
            return []
        rest = re.sub(r"\s?\([^()]*\)", "", rest.partition(")")[2])
        more = self._series(self.unwrap(rest[joint.end() :])) if (joint := _COMMAS.match(rest)) else None
        return [name for name in more or () if name in self.names or not wording.plain_words(name)]

    def _series(self, text: str) -> list[str] | None:
        """One name, or several with commas or "and" between them."""
        if text in self.names:
            return [text]
        if " / " in text and all(part in self.names for part in text.split(" / ")):
            return text.split(" / ")
        parts = [self.unwrap(part) for part in self._split(_COMMAS, _without_full_stop(text))]
        known = [part in self.names for part in parts]
        if len(parts) > 1 and all(part in self.names or self._could_be_listed(part) for part in parts):
            if len(parts) == 2 and re.search(r",\s(?!and |or )", text):
                # "Town, Region" is one answer, unless the town alone is a known name.
                if known[0] and self.in_question(parts[1]) and not self.in_question(parts[0]):
                    return parts[:1]
                if known[0]:
                    return parts
            elif any(known) or (len(parts) > 2 and "," in text and " and " not in text.replace(", and ", "")):
                return parts
        return [_without_full_stop(text)] if self._could_be_name(text) else None

    def _could_be_listed(self, text: str) -> bool:
        if not self._could_be_name(text) or _NAME_GOES_ON.fullmatch(text):
            return False
        # Neither "the largest city" nor the "Ibsen wrote Brand" of "Ibsen wrote Brand, Ghosts and Peer Gynt" is one.
        words = text.split()
        suspect = words[0] in wording.COMMON or (words[0][0].isupper() and words[-1][0].isupper())
        return not (suspect and wording.plain_words(text))

    def _could_be_name(self, text: str) -> bool:
        if len(text) > _LONGEST_ITEM or not any(map(str.isalnum, text)) or text.endswith((":", "：")):
            return False
        if wording.is_no_answer(text):
            return True
        if wording.is_sentence(text) or wording.is_courtesy(text) or wording.declines(text) or "**" in text:
            return False
        return not self._only_leads_to_names(text)

    def _only_leads_to_names(self, text: str) -> bool:
        """Whether `text` is known names among a few common words, with a pause: "So, Oslo" or "Not Bern. It's Oslo"."""
        if not re.search(r"[,.!] ", text) or not (mentions := self.names.mentions(text)):
            return False
        for mention in reversed(mentions):
            text = f"{text[: mention.start]} {text[mention.end :]}"
        others = set(re.findall(r"[\w']+", fold(text)))
        return bool(others - wording.PARTICLES) and others <= wording.COMMON

    def _split(self, separator: re.Pattern[str], text: str) -> list[str]:
        """`text` cut at each separator that is not inside a known name."""
        pieces = separator.split(text)
        parts: list[str] = []
        start = 0
        while start < len(pieces):
            ends = range(min(len(pieces), start + 2 * _PIECES_IN_A_NAME - 1), start + 1, -2)
            runs = ((end, "".join(pieces[start:end])) for end in ends)
            end = next((end for end, run in runs if self._is_known(run)), start + 1)
            parts.append("".join(pieces[start:end]).strip())
            start = end + 1
        return [part for part in parts if part]

    def _is_known(self, text: str) -> bool:
        has_one_remark = text.endswith(")") and text.count("(") == 1 and not _BARS.search(text.partition("(")[2])
        return self.unwrap(text) in self.names or (has_one_remark and text.partition("(")[0] in self.names)


def without_bullet(line: str) -> str:
    """`line` without the bullet or number that makes it an item of a list."""
    return line[bullet.end() :] if (bullet := BULLET.match(line)) else line


def _is_remark(head: str, mark: str, rest: str, head_is_known: bool) -> bool:
    """Whether `rest` is said about the name `head`, rather than being the rest of a longer name."""
    if mark in ("(", "（", "["):
        aside = rest.partition(")")[0]
        return head_is_known or head.endswith("**") or len(aside.split()) > 2 or bool(_ASIDE.search(aside))
    if mark == "." and _ABBREVIATION.search(head) and not (head_is_known and wording.is_sentence(rest)):
        return False
    if head.endswith("**") or mark in ("。", "："):
        return True
    return bool(wording.plain_words(rest)) and (head_is_known or mark in ("", ",") or len(rest.split()) > 2)


def _without_full_stop(name: str) -> str:
    bare = name.removesuffix("。").removesuffix(".")
    return name if _ABBREVIATION.search(bare) or bare.endswith(".") else bare
