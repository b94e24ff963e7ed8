"""The sweep: plan, run, score, store."""
