"""Correct digits of `full` and of R's lm on NIST's Statistical Reference Datasets.

Run `python -m benchmarks.nist DIRECTORY`, with the linear regression .dat files in DIRECTORY.
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import selparity

_HEADER_LINES = 60


def count_correct_digits(file: Path, engine: str) -> float:
    pattern = r"(?m)^\s+B(\d+)\s+(\S+)"
    certified = {int(j): float(value) for j, value in re.findall(pattern, file.read_text())}
    y, *columns = np.loadtxt(file, skiprows=_HEADER_LINES).T
    if len(columns) == 1:
        columns = [columns[0] ** power for power in certified if power]
    table = pd.DataFrame({f"x{j}": column for j, column in enumerate(columns)}).assign(y=y)
    fits = selparity.fit(
        "y ~ ." if 0 in certified else "y ~ . - 1", table, "full", engine=engine
    ).fits
    found = np.append(fits.intercept, fits.slopes)[list(certified)]
    error = np.abs(found / list(certified.values()) - 1).max()
    return float(-np.log10(np.clip(error, 1e-15, 1))) + 0.0


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.dat"))
    print("| engine |", *(f"{file.stem} |" for file in files))
    print("|---" * (len(files) + 1) + "|")
    for engine in ("native", "r"):
        print(f"| `{engine}` |", *(f"{count_correct_digits(file, engine):.1f} |" for file in files))
