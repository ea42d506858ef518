"""The largest inputs that are read; docs/files.md lists them."""

from selparity.core.errors import InputError

MAX_FILE_BYTES = 4_000_000_000
MAX_CELLS = 500_000_000  # of a table or a design: 4 GB as float64
MAX_COLUMNS = 100_000
MAX_FORMULA_LENGTH = 300_000
MAX_NESTING = 100
MAX_INTERACTIONS = 20_000
MAX_DEGREE = 10
MAX_LEVELS = 5_000
MAX_ORDERED_LEVELS = 15
MAX_RESAMPLES = 1_000_000


def check_size(what: str, rows: int, columns: int) -> None:
    """Refuse a table or design before the memory for it is asked for."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{what} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{what} has {rows:,} rows of {columns:,} columns; the limit is {MAX_CELLS:,} cells"
        )


def check_sparse_size(what: str, rows: int, columns: int, entry_count: int) -> None:
    """Refuse a sparse matrix by its stored entries, not by its cells."""
    check_size(what, 1, columns)
    if max(rows, entry_count) > MAX_CELLS:
        raise InputError(
            f"{what} has {rows:,} rows and {entry_count:,} non-zeros; "
            f"the limit for each is {MAX_CELLS:,}"
        )


def check_dense_size(rows: int, columns: int) -> None:
    """Refuse to convert part of a sparse matrix to a dense one that exceeds the limit."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"X is sparse, but this method needs a dense copy of {rows:,} rows by {columns:,} "
            f"columns ({rows * columns * 8e-9:,.1f} GB); the limit is {MAX_CELLS:,} cells. "
            "The lasso, ridge and elastic net at a positive lambda need no such copy"
        )
