"""Making questions from a bare graph. `missdiag questions` and the atlas generator share the queries and the support."""
