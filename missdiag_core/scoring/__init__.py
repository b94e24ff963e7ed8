"""Matching predicted answers with gold ones, and the metrics computed from the matches."""
