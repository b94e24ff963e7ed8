"""Language models behind one batch interface."""
