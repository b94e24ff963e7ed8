"""Which facts matter most? What `--explain` found: fragility, the costliest facts, and what losses come down to."""
