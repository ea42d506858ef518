"""Assertions for the test suite of a port."""

from selparity.api.compare import assert_equivalent
from selparity.api.testing import assert_matches_r

__all__ = ["assert_equivalent", "assert_matches_r"]
