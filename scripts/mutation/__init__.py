"""Mutation testing of the battery; see docs/battery.md."""
