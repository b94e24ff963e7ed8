"""Readers: from files or the hub to instances."""
