"""A results file as paired arrays, and the intervals and tests that every finding uses."""
