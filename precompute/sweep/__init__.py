"""A sweep: its config and plan, running it, and recording and scoring what comes back."""
