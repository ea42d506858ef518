"""Comparison of values. `arrays`, `known_differences` and `structure` know nothing of sides."""
