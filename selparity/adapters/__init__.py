"""The engines, one to a module or folder."""
