"""Simulation studies: described in a file, run as tasks, stored as Parquet, and summarised."""
