"""Comparison, verdicts, diagnosis, the battery and baselines."""
