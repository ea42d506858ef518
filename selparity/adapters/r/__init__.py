"""Real R, in a worker process that can be killed: the engines `r`, `r-default` and `rfile`."""

from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "r_scripts"
