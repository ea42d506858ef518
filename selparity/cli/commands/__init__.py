"""One module to a command; each loads what it needs only when it runs."""
