"""What the terms of an RDF graph are called, and which of them name nothing. Files and endpoints share this."""

import re
from decimal import Decimal
from urllib.parse import unquote

FREEBASE, WIKIDATA = "http://rdf.freebase.com/ns/", "http://www.wikidata.org/entity/"
LABEL_RELATIONS = (
    "http://www.w3.org/2000/01/rdf-schema#label",
    "http://www.w3.org/2004/02/skos/core#prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    f"{FREEBASE}type.object.name",
)
IRI = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\]+')
"""All that a query can hold between angle brackets."""
_MID = re.compile(r"[mg]\.[0-9a-z_]+")
# A title such as AC/DC keeps its slash. Elsewhere, as in /Person/Ada, a slash only divides the address.
_WITH_SLASH = re.compile(r"/(?:resource|wiki)/([^a-z].*)|/([A-Z]{2,}/[A-Z]{2,})$")
XSD = "http://www.w3.org/2001/XMLSchema#"
_NUMERIC = re.compile(r"decimal|double|float|\w*(integer|int|long|short|byte)", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_ZONE = re.compile(r"(Z|[+-][0-9]{2}:[0-9]{2})$")


def literal(text: str, datatype: str) -> str:
    """One spelling for a number, a day or a truth value, which each server would otherwise give in its own way."""
    kind = datatype.removeprefix(XSD)
    if kind == "boolean":
        return {"1": "true", "0": "false"}.get(text, text)
    if kind in ("date", "gYear", "gYearMonth"):
        return _ZONE.sub("", text)  # Freebase in Virtuoso has -08:00 after each
    if kind == "dateTime":
        return _ZONE.sub("", text) + "Z" if _ZONE.sub("", text).endswith("T00:00:00") else text.replace("+00:00", "Z")
    if _NUMERIC.fullmatch(kind) and _NUMBER.fullmatch(text):
        digits = f"{Decimal(text):zf}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return text


def label_rank(language: str) -> int:
    """The least is preferred. Wikidata's `mul` is a name in every language that has none of its own."""
    language = language.lower()
    return 1 if language.startswith("en-") else {"en": 0, "": 2, "mul": 3}.get(language, 4)


def labelled_as(resource: str) -> str:
    """Wikidata labels the property entity/P31, and states facts with prop/direct/P31."""
    return resource.replace("/prop/direct/", "/entity/")


def local_name(resource: str) -> str:
    """The end of an IRI, which is the label of a resource that has none."""
    path, mark, fragment = resource.rstrip("/#").rpartition("#")
    if not mark and (title := _WITH_SLASH.search(fragment)):
        return unquote(title[1] or title[2])
    is_name = bool(path) and not fragment.startswith("/")
    return unquote(fragment if is_name else fragment.rpartition("/")[2])


def iri_of(name: str) -> str | None:
    """The IRI that a benchmark means by `m.0abc`, `/m/0abc`, `Q42`, `wd:Q42` or an IRI."""
    name = re.sub(r"^(ns|fb|wd)?:", "", name.strip().removeprefix("<").removesuffix(">"))
    if _MID.fullmatch(mid := name.removeprefix("/").replace("/", ".")):
        return FREEBASE + mid
    if re.fullmatch(r"[QPL][1-9][0-9]*", name):
        return WIKIDATA + name
    if item := re.fullmatch(r"https?://www\.wikidata\.org/(?:entity|wiki)/([QL][0-9]+)", name):
        return WIKIDATA + item[1]
    return name if IRI.fullmatch(name) else None


def is_compound(node: str, label: str) -> bool:
    """Whether a node is one of Freebase's that has no name, and only joins the parts of one fact, as a marriage."""
    return node.endswith(f"/{label}") and bool(_MID.fullmatch(label))
