"""Kernels for sparse predictors: their columns, and the elastic-net path on them."""
