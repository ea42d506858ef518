"""Penalties: one module for each, registered in the group `selparity.penalties`."""
