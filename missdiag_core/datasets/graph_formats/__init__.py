"""Graphs as their tools export them: one module for each family of formats."""
