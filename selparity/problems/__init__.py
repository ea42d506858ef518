"""Validated problems, built from arrays or from a table and a formula."""
