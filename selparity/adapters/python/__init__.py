"""The `py:` engine: a user's Python function or estimator."""
