"""Generates the bundled `atlas` benchmark: `python -m scripts.atlas`."""
