"""Keeping Ctrl-C out of the moments in which it would lose or split finished work."""

from precompute.engine.stops import stops_held as interrupt_deferred

__all__ = ["interrupt_deferred"]
