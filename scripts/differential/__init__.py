"""The parts of scripts/run_differential.py."""
