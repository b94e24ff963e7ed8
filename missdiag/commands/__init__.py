"""The commands that are not part of the sweep."""
