"""Keeping passwords and keys out of all that is stored, without missing a change of any setting.

No name or shape tells a password from other text. So no text among a user's settings is stored, only its digest, and
nor is a long number. Names decide something else: whether a new value may be a new password, which leaves the answers
as they are. A name that we do not know thus costs a refusal, and never a leak.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from hashlib import scrypt
from typing import Any
from urllib.parse import quote, quote_plus, unquote

BLANK = "***"

_CREDENTIAL_NAME = re.compile(
    r"(pass(word|wd|phrase|code)?|pwd?|secret|token|key|auth(orization)?|cred(ential)?s?|cookie|sig(nature)?|pin)(_|$)"
)
_LIKE_A_KEY = re.compile(r"\b(?:sk-|hf_|Bearer |Basic )[\w.~+/=-]{8,}")
# Up to the last @, since a password may hold a slash or an @ of its own.
_LOGIN = re.compile(r"(?P<before>://(?:[^/:@\s]*:)?)(?P<value>\S+)(?=@)")
# Stricter, for replies: an answer may be an address such as https://host/@name.
_PASSWORD_IN_ADDRESS = re.compile(r"(://[^/:@\s]*:)[^/@\s]+(?=@)")
_ASSIGNMENT = re.compile(r"""(?P<before>\b(?P<name>[\w.-]{1,64})(?:=|["']: ?)["']?)(?P<value>[^\s&;"'?=]+=*)""")
_QUERY = re.compile(r"""(?<=[?&])([\w.-]+=)[^\s&"']+""")
_LONG_WORD = re.compile(r"""[^\s"',:\[\]{}]{6,}""")
_DIGEST = re.compile(r"hidden [0-9a-f]{12}")
# Format 2 wrote the second.
_BLANKS = re.compile(r"\*\*\*|digest [0-9a-f]{12}")
_SHORTEST_CREDENTIAL, _SHORTEST_SOUGHT, _LONGEST_PLAIN_NUMBER = 4, 6, 5


def is_credential(name: str, value: Any) -> bool:
    """Whether a setting's whole value may be a password or a key. `rerank_pass=5` is too short for one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d]", "_", name).lower()
    could_be = not isinstance(value, bool | float | None) and len(str(value)) >= _SHORTEST_CREDENTIAL
    return could_be and bool(_CREDENTIAL_NAME.search(words))


def blanked(value: Any, name: str = "") -> Any:
    """A JSON value without what look like credentials, by their names or by their place in an address."""
    if is_credential(name, value):
        return BLANK
    if isinstance(value, Mapping):
        return {key: blanked(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [blanked(item) for item in value]
    if not isinstance(value, str):
        return value

    def assignment(found: re.Match[str]) -> str:
        return found["before"] + BLANK if is_credential(found["name"], found["value"]) else found[0]

    return _ASSIGNMENT.sub(assignment, _LOGIN.sub(rf"\g<before>{BLANK}", _LIKE_A_KEY.sub(BLANK, value)))


def has_blanks(value: Any) -> bool:
    """Whether something was taken out of a JSON value."""
    return bool(_BLANKS.search(json.dumps(value)))


def fits(with_blanks: Any, value: Any) -> bool:
    """Whether a JSON value is what `with_blanks` was, as far as that shows."""
    if isinstance(with_blanks, str) and _BLANKS.fullmatch(with_blanks):
        return True
    pieces = _BLANKS.split(json.dumps(with_blanks, sort_keys=True).replace(f'"{BLANK}"', BLANK))
    return bool(re.fullmatch(".+".join(map(re.escape, pieces)), json.dumps(value, sort_keys=True)))


class Secrets:
    """What may be stored of one system's settings, and of what it says.

    Args:
        settings: As JSON.
        salt: The same wherever this system runs, so that files can be merged, and another for any other system.
        readable: The names of the settings whose text is known to be no secret.
        defaults: Those of the code's parameters. They are never stored, but an error may repeat one.
    """

    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        salt: str = "",
        readable: Collection[str] = (),
        defaults: Mapping[str, str] | None = None,
    ) -> None:
        self._defaults = defaults or {}
        self._settings, self._salt, self._readable = settings or {}, salt, readable

    def concealed(self, value: Any, name: str = "") -> Any:
        """Settings as they are stored: credentials are blank, and every other doubtful value is a digest."""
        if name in self._readable and isinstance(value, str):
            return value
        if is_credential(name, value):
            return BLANK
        if isinstance(value, Mapping):
            return {key: self.concealed(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.concealed(item, name) for item in value]
        if not _is_doubtful(value):
            return value
        return rest if (rest := blanked(value)) == BLANK else self._digest(rest, name)

    @cached_property
    def credentials(self) -> dict[str, str]:
        """A digest of each setting that `concealed` takes a credential out of."""
        chosen = {name: value for name, value in self._settings.items() if name not in self._readable}
        return {name: self._digest(value, name) for name, value in chosen.items() if blanked(value, name) != value}

    def declared(self, value: Any, name: str = "") -> Any:
        """An `identity()` or a part of one, as it is stored. It is meant to be read, but may well repeat a setting."""
        if name in self._settings and value == self._settings[name]:
            return self.concealed(value, name)
        if isinstance(value, Mapping):
            return {key: self.declared(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.declared(item, name) for item in value]
        if (text := _without(_spellings(self._credential_texts), str(value))) != str(value):
            value = text
        is_plain = blanked(value, name) == value and _without(_spellings(self._texts), text) == text
        return value if is_plain else self._digest(value, name)

    def restated(self, stored: Any, now: Any, name: str = "") -> Any:
        """`stored`, with the parts of `now` wherever an earlier format wrote what may be the same in another way."""
        if isinstance(stored, Mapping) and isinstance(now, Mapping):
            return {key: self.restated(item, now[key], key) if key in now else item for key, item in stored.items()}
        if stored == now or now in (self.concealed(stored, name), self.declared(stored, name)):
            return now
        if isinstance(stored, str) and has_blanks(stored):
            given = (value for _, value in _leaves(self._settings) if fits(stored, value))
            if any(self.concealed(value, name) == now for value in given):
                return now
        return stored

    def scrubbed(self, text: str) -> str:
        """An error or a note without the settings' texts, any credential that is known, or an address's query."""
        return _QUERY.sub(rf"\1{BLANK}", blanked(_without(_spellings([*self._texts, *self._from_elsewhere]), text)))

    def scrubbed_reply(self, text: str) -> str:
        """Only credentials go from a reply or an answer, and no word or number, since that may well be the answer."""
        return _PASSWORD_IN_ADDRESS.sub(rf"\1{BLANK}", _without(self._never_in_replies, text))

    @cached_property
    def _never_in_replies(self) -> list[str]:
        known = (each for each in [*self._credential_texts, *self._from_elsewhere] if len(each) >= _SHORTEST_SOUGHT)
        return _spellings([each for each in known if not (each.isalpha() or each.isdigit())])

    @cached_property
    def _credential_texts(self) -> list[str]:
        leaves = ((name, value) for name, value in _leaves(self._settings) if name not in self._readable)
        return [text for name, value in leaves for text in _credentials_in(name, value)]

    @property
    def _from_elsewhere(self) -> list[str]:
        """The credentials among the code's own defaults, and in the environment."""
        # PWD is the current folder.
        variables = [(name, value) for name, value in os.environ.items() if not name.endswith("PWD")]
        found = (text for name, value in [*self._defaults.items(), *variables] for text in _credentials_in(name, value))
        return [text for text in found if len(text) >= _SHORTEST_SOUGHT]

    @cached_property
    def _texts(self) -> list[str]:
        """Short ones would be found by chance."""
        leaves = (value for name, value in _leaves(self._settings) if name not in self._readable)
        doubtful = (str(value) for value in leaves if _is_doubtful(value))
        return [*self._credential_texts, *(text for text in doubtful if len(text) >= _SHORTEST_SOUGHT)]

    def _digest(self, value: Any, name: str) -> str:
        return f"hidden {_slow_hash(json.dumps(value, sort_keys=True, default=str), f'{self._salt} {name}')}"


@cache
def _slow_hash(text: str, salt: str) -> str:
    """Slow, so that whoever has the file cannot try a dictionary on it in passing."""
    return scrypt(text.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=6).hex()


def _is_doubtful(value: Any) -> bool:
    if isinstance(value, str):
        return value not in ("", BLANK) and not _DIGEST.fullmatch(value)
    return type(value) is int and len(str(abs(value))) > _LONGEST_PLAIN_NUMBER


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value with its name. Within a credential, such as `auth`, that is the credential's."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, name if is_credential(name, value) else key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


@cache
def _credentials_in(name: str, value: Any) -> list[str]:
    found = []
    if is_credential(name, value):
        # The user's code may take it apart, as in `Bearer KEY`, `name:password` or `name/password`.
        found += [str(value), *_LONG_WORD.findall(str(value)), str(value).partition("/")[2]]
    elif isinstance(value, str):
        found += [each["value"] for each in _LOGIN.finditer(value)] + _LIKE_A_KEY.findall(value)
        found += [each["value"] for each in _ASSIGNMENT.finditer(value) if blanked(each[0]) != each[0]]
    return [text for text in found if len(text) >= _SHORTEST_CREDENTIAL]


def _spellings(secrets: Collection[str]) -> list[str]:
    """Also as an address or a quotation would have them. The longest come first, or a part of one would be left."""
    found = set(secrets)
    for each in secrets:
        found |= {quote(each, safe=""), quote_plus(each), unquote(each), repr(each)[1:-1], json.dumps(each)[1:-1]}
    return sorted(found, key=lambda form: (-len(form), form))


def _without(spellings: Iterable[str], text: str) -> str:
    for spelling in spellings:
        text = text.replace(spelling, BLANK)
    return text
