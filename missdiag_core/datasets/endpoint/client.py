"""Asking a SPARQL endpoint a SELECT query, and getting all of its rows or one clear message."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import httpx2

from missdiag_core.datasets.endpoint.address import Address
from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.rate_limits import PATIENCE, RateLimiter, retry_after
from missdiag_core.secrets import Secrets
from missdiag_core.versions import versions

Item = TypeVar("Item")
_TIMEOUT, _CONNECT_TIMEOUT = 120.0, 15.0
_RETRIES, _FIRST_PAUSE = 2, 0.5
_MOST_RATE_LIMITS = 20
_PARTS = 4
_TIME_LIMIT = re.compile(r"time.?out|timed out|estimated execution time|cancelled", re.IGNORECASE)


class Term(NamedTuple):
    value: str
    kind: str
    """uri, literal or bnode."""
    language: str = ""
    datatype: str = ""


Rows = list[dict[str, Term]]


class Unreachable(MissDiagError):
    """No server answers at the address."""


class _TooMuch(MissDiagError):
    """A smaller query may succeed."""


class _CutOff(_TooMuch):
    def __init__(self, message: str, given: int, total: int) -> None:
        super().__init__(message)
        self.given, self.total = given, total


class Client:
    """Safe to share among threads. It sends queries only, and to the one address: a redirect is not followed."""

    def __init__(self, address: Address) -> None:
        self._address, self._limiter = address, RateLimiter()
        self._secrets = Secrets({"kg": address.url})
        self._timeout = _chosen_timeout()
        agent = f"MissDiag/{versions().get('missdiag', '0')} (read-only KGQA diagnosis) httpx2/{httpx2.__version__}"
        headers = {"Accept": "application/sparql-results+json", "User-Agent": agent}
        if token := os.environ.get("MISSDIAG_KG_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise MissDiagError("MISSDIAG_KG_TOKEN holds characters that a token cannot have.")
            headers["Authorization"] = f"Bearer {token}"
        timeout = httpx2.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_TIMEOUT))
        self._http = httpx2.Client(headers=headers, timeout=timeout)

    def close(self) -> None:
        self._limiter.close()
        self._http.close()

    def greet(self) -> None:
        """Raises unless a server answers the simplest query, soon, and has triples."""
        try:
            rows = self._send("SELECT ?s WHERE { ?s ?p ?o } LIMIT 1", min(self._timeout, _CONNECT_TIMEOUT))
        except _TooMuch as error:
            raise Unreachable(str(error)) from None
        if not rows:
            raise self.error("its default graph is empty. For a named graph, end the URL with ?default-graph-uri=IRI")

    def select(self, query: Callable[[Sequence[Item]], str], items: Sequence[Item]) -> Rows:
        """All rows of a SELECT DISTINCT about some items. What is too much for the server is asked in parts."""
        if not items:
            return []
        try:
            return self._whole(query(items))
        except _TooMuch as error:
            if len(items) == 1 and isinstance(error, _CutOff) and error.given:
                return self._paged(query(items), error)
            if len(items) == 1:
                raise MissDiagError(f"{error} The query was about {str(items[0])[:200]}.") from None
            if not isinstance(error, _CutOff):
                self.greet()  # Otherwise a server that hangs would be waited for once for each part.
        size = -(-len(items) // _PARTS)
        return [row for start in range(0, len(items), size) for row in self.select(query, items[start : start + size])]

    def count(self, query: str) -> int:
        rows = self._send(f"SELECT (COUNT(*) AS ?rows) WHERE {{ {{ {query} }} }}")
        if len(rows) != 1 or not rows[0].get("rows", Term("", "")).value.isdecimal():
            raise self.error("it does not count the rows of a query as SPARQL 1.1 has it")
        return int(rows[0]["rows"].value)

    def error(self, cause: str, kind: type[MissDiagError] = MissDiagError) -> MissDiagError:
        return kind(f"{self._address.shown}: {cause}.")

    def _whole(self, query: str) -> Rows:
        """Servers cut results off without a word, so the rows are counted too, unless they fill their LIMIT."""
        rows = self._send(query)
        if query.endswith(f"LIMIT {len(rows)}") or (total := self.count(query)) == len(rows):
            return rows
        message = self.error(f"it counts {total:,} rows and gives {len(rows):,}, so it cuts results off or is changing")
        raise _CutOff(str(message), len(rows), total)

    def _paged(self, query: str, cut: _CutOff) -> Rows:
        order = " ".join(dict.fromkeys(re.findall(r"\?\w+", query.partition("WHERE")[0].replace("(?", ""))))
        pages = (
            self._send(f"SELECT * WHERE {{ {{ {query} }} }} ORDER BY {order} LIMIT {cut.given} OFFSET {start}")
            for start in range(0, cut.total, cut.given)
        )
        rows = {frozenset(row.items()): row for page in pages for row in page}
        if len(rows) != cut.total:
            raise MissDiagError(str(cut))
        return list(rows.values())

    def _send(self, query: str, timeout: float | None = None) -> Rows:
        failures = limited = 0
        while True:
            pauses = self._limiter.wait_for_turn()
            try:
                waiting = timeout or httpx2.USE_CLIENT_DEFAULT
                response = self._http.post(self._address.url, data={"query": query}, timeout=waiting)
            except httpx2.ReadTimeout:
                advice = "" if timeout else ". MISSDIAG_KG_TIMEOUT gives it longer"
                raise self.error(f"no answer within {timeout or self._timeout:g} s{advice}", _TooMuch) from None
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                is_down = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.InvalidURL)
                cause = (
                    f"{'cannot be reached' if is_down else 'the answer broke off'} ({self._said(first_line(error))})"
                )
                failure = self.error(cause, Unreachable if is_down else _TooMuch)
            else:
                wait = retry_after(response.headers)
                if response.status_code == 429 or (response.status_code == 503 and wait):
                    limited += 1
                    if limited > _MOST_RATE_LIMITS or not self._limiter.slow_down(pauses, wait):
                        raise self.error(f"it limits requests for more than {PATIENCE // 60} minutes. Try again later")
                    continue
                if response.status_code not in (502, 503):
                    self._limiter.speed_up()
                    return self._rows(response)
                failure = self.error(f"it is out of service (HTTP {response.status_code})", Unreachable)
            if failures == _RETRIES:
                raise failure from None
            self._limiter.sleep(_FIRST_PAUSE * 2**failures)
            failures += 1

    def _rows(self, response: httpx2.Response) -> Rows:
        status = response.status_code
        # Virtuoso's "anytime" queries answer 200 with whatever they had found when their time ran out. It sends this
        # header with sorted or counted rows only, so `_whole` must find the rest.
        if response.headers.get("X-SQL-State") == "S1TAT" or status in (206, 408, 504):
            raise self.error("it gave up at its own time limit. Raise that limit", _TooMuch)
        if status in (401, 403):
            raise self.error(f"access is refused (HTTP {status}). Use http://USER:PASSWORD@HOST, or MISSDIAG_KG_TOKEN")
        if response.is_redirect:
            target = Address(str(response.url.join(response.headers.get("Location", "")))).shown
            raise self.error(f"it redirects to {target}. If that is the endpoint, give it instead")
        if status != 200:
            is_too_much = status in (413, 414) or (status >= 500 and _TIME_LIMIT.search(response.text))
            advice = ". An endpoint's address often ends in /sparql or /query" if status in (404, 405) else ""
            cause = f"it answers HTTP {status} ({self._said(response.text)}){advice}"
            raise self.error(cause, _TooMuch if is_too_much else MissDiagError)
        try:
            bindings = response.json(strict=False)["results"]["bindings"]
            return [{name: _term(term) for name, term in row.items()} for row in bindings]
        except (ValueError, LookupError, TypeError, AttributeError):
            if re.match(r'\s*\{\s*"head"', response.text):
                raise self.error("its answer broke off, as at a time limit", _TooMuch) from None
            cause = f"its answer is no SPARQL result in JSON ({self._said(response.text)})"
            raise self.error(f"{cause}. An endpoint's address often ends in /sparql or /query") from None

    def _said(self, text: str) -> str:
        words = " ".join(re.sub(r"<[^<>]*>", " ", self._secrets.scrubbed(text[:5000])).split())
        return "".join(filter(str.isprintable, words))[:200].rstrip(".") or "nothing"


def _term(term: dict[str, str]) -> Term:
    kind = term["type"].removeprefix("typed-")
    return Term(str(term["value"]), kind, term.get("xml:lang", ""), term.get("datatype", ""))


def _chosen_timeout() -> float:
    if not (chosen := os.environ.get("MISSDIAG_KG_TIMEOUT", "").strip()):
        return _TIMEOUT
    if not re.fullmatch(r"\d+(\.\d+)?", chosen) or not float(chosen):
        raise MissDiagError(f"MISSDIAG_KG_TIMEOUT: write a number of seconds (got {chosen!r}).")
    return float(chosen)
