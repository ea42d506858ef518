"""Unpenalised fits and their shrinkage, which the selection methods share."""
