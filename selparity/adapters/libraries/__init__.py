"""The engine that runs a Python library's procedures."""
