"""The built-in problems, and the check that runs them when a user gives no data."""

from selparity.harness.battery.fixed import build_battery

__all__ = ["build_battery"]
