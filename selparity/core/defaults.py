"""Constants that the command line shows, kept apart so that `--help` need not load numpy."""

DEFAULT_SEED = 1
