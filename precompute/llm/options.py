"""The options of a choice, under every spelling by which a reply may name them."""

import re
from collections.abc import Sequence
from functools import cached_property

from missdiag_core.protocol.text import name_key
from missdiag_core.scoring.replies import ReplyReader
from missdiag_core.scoring.replies.names import Mention, Names

INCOMING = " (incoming)"
_INCOMING_FORMS = ("{} (incoming)", "{}(incoming)", "{} [incoming]", "{} incoming", "(incoming) {}", "incoming {}")
_FILLER = re.compile(r"\b(?:the|relations?|propert(?:y|ies)|options?|entity|outgoing)\b", re.IGNORECASE)


class Options:
    def __init__(self, options: Sequence[str]) -> None:
        self.all = list(options)

    def named(self, text: str) -> str | None:
        """The option that all of `text` names."""
        return text if text in self.all else self._by_spelling.get(name_key(text))

    def within(self, text: str) -> list[str]:
        """The options that stand alone between the punctuation of `text`: "country of birth" is not "country"."""
        if whole := self.named(text):
            return [whole]
        found = []
        for mention in self.mentions(text):
            before, after = (_FILLER.sub("", side).strip() for side in (text[: mention.start], text[mention.end :]))
            if not before[-1:].isalnum() and not after[:1].isalnum():
                found.append(mention.text)
        return found

    def mentions(self, text: str) -> list[Mention]:
        """Where `text` has options as whole labels, the longest winning. Each has its option as its `text`."""
        named = ((each, self.named(each.text)) for each in self._names.mentions(text, in_prose=False))
        return [each._replace(text=option) for each, option in named if option]

    @cached_property
    def reader(self) -> ReplyReader:
        """A reader that knows the options and no other name."""
        return ReplyReader("", lambda: [*self._by_spelling, *self.all])

    @cached_property
    def _names(self) -> Names:
        return Names(lambda: self._by_spelling)

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        """Models often drop "(incoming)". The bare name then means that option, unless it is an option itself."""
        spellings = {
            name_key(form.format(option.removesuffix(INCOMING))): option
            for option in self.all
            if option.endswith(INCOMING)
            for form in ("{}", *_INCOMING_FORMS)
        }
        return spellings | {name_key(option): option for option in reversed(self.all)}
