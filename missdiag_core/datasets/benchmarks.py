"""What benchmarks keep inside their gold queries and annotations: answers, topic entities and paraphrases.

Each function gives the fields that a row of its benchmark lacks. Nothing else of a query is kept.
"""

import re
from collections.abc import Mapping
from typing import Any

from missdiag_core.datasets.entities import in_english, inside, short_id, yes_or_no
from missdiag_core.datasets.formats.cells import unpack
from missdiag_core.protocol.hashing import digest

Fields = Mapping[str, Any]

IN_QUERY = "entities_in_query"
"""The field for topic entities that are known only by their ids in the gold query."""
_PREFIX = re.compile(r"PREFIX\s+(\w*):\s*<([^>]*)>", re.IGNORECASE)
_TERM = re.compile(r"""<([^<>\s]*)>|"[^"]*"|#.*|(\w*):((?:[\w%.-]|\\.)*(?:[\w%-]|\\.))""")
_DESCRIPTION = re.compile(r'\(description (?:"((?:[^"\\]|\\.)*)"|([^\s()]+))\)')


def webqsp(row: Fields) -> Fields:
    """A question may have several parses. As in RoG and ToG, the answers of all are gold."""
    parses = unpack(row["parses"])
    answers = {answer["AnswerArgument"]: answer for parse in parses for answer in parse["Answers"]}
    topics = {
        each["TopicEntityMid"]: each.get("TopicEntityName") or "" for each in parses if each.get("TopicEntityMid")
    }
    return {"answers": list(answers.values()), "topic_entity": topics}


def webquestions(row: Fields) -> Fields:
    """From `(list (description "Port Ansa") (description Harrowmere))`."""
    found = _DESCRIPTION.findall(row["targetvalue"])
    if len(found) != row["targetvalue"].count("(description "):
        raise ValueError
    return {"answers": [re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in found]}


def cwq(row: Fields) -> Fields:
    return {IN_QUERY: list(dict.fromkeys(re.findall(r"\bns:([mg]\.\w+)", row.get("sparql") or "")))}


def qald(row: Fields) -> Fields:
    query = inside(row, "query.sparql") or ""
    prefixes = {"wd": "http://www.wikidata.org/entity/", **dict(_PREFIX.findall(query))}
    terms = _TERM.findall(_PREFIX.sub("", query))
    iris = [whole or prefixes.get(prefix, "") + local.replace("\\", "") for whole, prefix, local in terms]
    return {IN_QUERY: {iri: short_id(iri) for iri in iris if short_id(iri)}} if query else {}


def grailqa(row: Fields) -> Fields:
    nodes = [node for node in unpack(row["graph_query"])["nodes"] if node["node_type"] == "entity"]
    paraphrased = {"group": digest(row["s_expression"])[:8]} if row.get("s_expression") else {}
    return {"topic_entity": {node["id"]: node.get("friendly_name") or "" for node in nodes}, **paraphrased}


def kqa_pro(row: Fields) -> Fields:
    return {"topic_entity": [step["inputs"][0] for step in unpack(row["program"]) if step["function"] == "Find"]}


def mintaka(row: Fields) -> Fields:
    def entity(item: Fields) -> Fields:
        return {"id": item["name"], "name": in_english(item.get("label"), "a label") if _has_label(item) else None}

    def answer(item: Any) -> Any:
        return entity(item) if isinstance(item, dict) else yes_or_no(item) if isinstance(item, bool) else item

    asked = [entity(item) for item in unpack(row["questionentity"]) if item["entityType"] == "entity" and item["name"]]
    if not (gold := unpack(row.get("answer"))):
        return {"topic_entity": asked}
    # The first release lists what was counted as the answer, and the count beside it.
    if row.get("complexitytype") == "count" and gold.get("answerNum") is not None:
        return {"topic_entity": asked, "answers": [gold["answerNum"]]}
    # An answer that Wikidata lacks has only its annotator's words.
    return {"topic_entity": asked, "answers": list(map(answer, gold["answer"] or [gold["mention"]]))}


def _has_label(item: Fields) -> bool:
    return bool(label.get("en") if isinstance(label := item.get("label"), dict) else label)


def slot_filling(row: Fields) -> Fields:
    """T-REx and Zero-Shot RE list in `alias` every other answer that is accepted in place of the first."""
    answer = row.get("answer")
    return {"answers": [answer] if isinstance(answer, str) else answer, "aliases": row.get("alias")}


def creak(row: Fields) -> Fields:
    return {"answers": [yes_or_no({"true": True, "false": False}[str(row["label"]).lower()])]}
