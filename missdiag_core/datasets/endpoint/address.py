"""An endpoint's URL, and what may be said or stored of it."""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from missdiag_core.resources import cache_folder
from missdiag_core.secrets import is_credential


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)

    @property
    def shown(self) -> str:
        """Without a login or a query, where credentials go."""
        return re.split("[?#]", self._without_login)[0]

    @property
    def host(self) -> str:
        """All that a results file says of it, since even a path may hold a key."""
        return self.shown.partition("://")[2].partition("/")[0]

    @property
    def folder(self) -> Path:
        """For the copies. A new password leaves it the same, and another `default-graph-uri` does not."""
        pairs = (pair.partition("=") for pair in self._without_login.partition("?")[2].split("&"))
        kept = [(name, value) for name, _, value in pairs if not is_credential(name, value)]
        return cache_folder() / "endpoints" / blake2b(repr((self.shown, kept)).encode(), digest_size=6).hexdigest()

    @property
    def _without_login(self) -> str:
        # Up to the last @, since a password may hold a slash or an @ of its own.
        return re.sub(r"(?<=://)[^/?#@]*(:.*)?@", "", self.url, count=1)
