"""R's random number generator."""
