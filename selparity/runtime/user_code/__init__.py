"""Loading, hashing and serialising users' Python code."""
