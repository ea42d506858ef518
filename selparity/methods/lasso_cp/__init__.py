"""The lasso tuned by Mallows' Cp."""
