"""Sentences that hold users' text. Streamlit's own would read it as Markdown."""

from html import escape
from typing import Literal

import streamlit as st

Tone = Literal["plain", "lead", "finding", "warning", "error", "note", "question", "pin"]


def say(*sentences: str, tone: Tone = "plain") -> None:
    if paragraphs := "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences if sentence):
        st.html(f'<div class="said {tone}">{paragraphs}</div>')
