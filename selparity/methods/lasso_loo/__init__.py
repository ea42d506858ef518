"""The lasso tuned by leave-one-out error."""
