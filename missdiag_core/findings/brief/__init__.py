"""What was done, what was found and what to do next, on one page, for a reader who has never seen MissDiag."""
