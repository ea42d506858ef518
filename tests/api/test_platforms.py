"""The commands on a simulated Windows: without the POSIX parts of the standard library."""

import subprocess
import sys

import selparity

SCRIPT = """
import os, platform, sys
import filelock, numba, pandas, platformdirs, psutil  # these adapt to the platform on import
platform.system = lambda: "Windows"
for name in ("fork", "getuid", "killpg", "setsid", "sched_getaffinity", "mkfifo"):
    delattr(os, name)
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "resource", "termios"]))
from selparity.cli import run_command
for command in sys.argv[1:]:
    sys.argv = ["selparity", *command.split()]
    try:
        run_command()
    except SystemExit as stop:
        print("exit code", stop.code)
"""


def test_only_r_needs_posix_and_it_says_so(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n2,1\n3,5\n4,4\n")
    (tmp_path / "study.toml").write_text('methods = ["full"]\n[design]\nkind = "equicorrelated"')
    commands = {
        "fit data.csv --y y --method full --save model.json": 0,
        "run study.toml --reps 4 --r-reps 0 --jobs 1": 0,
        "cache": 0,
        "check data.csv --y y --method full": 3,
        "doctor": 3,
    }
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    codes = [int(line[10:]) for line in done.stdout.splitlines() if line.startswith("exit code")]
    assert codes == list(commands.values()), done.stderr
    assert done.stderr.count("under WSL") == 2


def test_version_prints_the_version(cli):
    assert cli("--version")[:2] == (0, f"selparity {selparity.__version__}\n")
