"""Questions from a bare graph. `missdiag questions` and the atlas generator share `queries` and `support`."""
