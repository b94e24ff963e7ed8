"""Measurements behind the figures in the docs. Run each from the repository's root: python -m benchmarks.NAME"""
