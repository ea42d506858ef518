"""Recorded results with their inputs, and the comparison of an engine with them."""
