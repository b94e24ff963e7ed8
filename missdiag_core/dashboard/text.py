"""Sentences that hold users' text. Streamlit's own would read it as Markdown."""

from html import escape
from typing import Literal

import streamlit as st

Tone = Literal["plain", "lead", "finding", "warning", "error", "note", "question", "pin"]
_LINE = 150
"""About as many letters as fit across a laptop's page."""


def say(*sentences: str, tone: Tone = "plain", short: bool = False) -> None:
    """What is said `short` takes one line until it is opened; a warning, two."""
    fits = sum(map(len, sentences)) <= _LINE * (2 if tone == "warning" else 1)
    sentences = (" ".join(filter(None, sentences)),) if short and fits else sentences
    if not (paragraphs := "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences if sentence)):
        return
    if short and not fits:
        # The text stays outside the summary, where selecting it would close it.
        paragraphs = f'<div class="cut">{paragraphs}</div><details><summary aria-label="Show all"></summary></details>'
    st.html(f'<div class="said {tone}">{paragraphs}</div>')
