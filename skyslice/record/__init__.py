"""A run's record, `run.db`, and the summary that is computed from it."""
