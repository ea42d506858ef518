"""R's random stream, so that a randomised port can match R draw for draw."""

from selparity.rng.stream import RandomStream

__all__ = ["RandomStream"]
