"""Profiles, slices, causes and their statistics: a results file in, DataFrames out."""
