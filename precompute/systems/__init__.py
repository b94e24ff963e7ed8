"""One module per system, found by name in `registry`."""
