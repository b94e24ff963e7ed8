"""The manual's links lead somewhere, and its commands have the options that it gives them."""

import re

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from missdiag.cli import app
from tests.support.data import REPOSITORY

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted((REPOSITORY / "docs").glob("*.md"))]
MISSDIAG = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens_of(page):
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield block
        yield from block.children or ()


def anchors_of(page):
    tokens = list(tokens_of(page))
    titles = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_resolve(page):
    for token in tokens_of(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and "://" not in link:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


@each_page
def test_commands_have_their_options(page):
    code = "\n".join(token.content for token in tokens_of(page) if token.type in ("fence", "code_inline"))
    for line in re.findall(r"\bmissdiag ([a-z][^#;\n]*)", code.replace("\\\n", "")):
        command, words = MISSDIAG, line.split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line
