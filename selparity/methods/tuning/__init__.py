"""Tuners: each chooses a point on the path of any penalty."""
