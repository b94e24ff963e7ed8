"""Sections as HTML, as terminal text and as downloads. `dashboard/sections.py` draws them on a page."""
