"""One run, from its config and seed to log points. Knows nothing of files."""
