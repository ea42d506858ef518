"""The result directory: its manifest and replicate files."""
