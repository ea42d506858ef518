"""Summaries and comparisons of stored replicates."""
