"""`python -m precompute` is `missdiag run`."""

from missdiag.cli import main_run

main_run()
