"""Folds, and cross-validation of a whole procedure."""
