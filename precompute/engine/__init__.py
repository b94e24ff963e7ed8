"""Getting answers from a system, whoever asks. It knows nothing of the results file."""
