"""The model with every term."""
