"""Elastic-net paths in the space of the rows, for models with many more slopes than rows."""
