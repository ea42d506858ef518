"""A temporary copy of a git revision. The repository's working tree and index are not touched."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from selparity.core.errors import InputError, SetupError


@dataclass(frozen=True, slots=True)
class Checkout:
    repository: Path
    directory: Path
    commit: str

    def translate_path(self, path: Path) -> Path:
        """Return the counterpart of a path in the repository; other paths are unchanged."""
        resolved = path.resolve()
        if not resolved.is_relative_to(self.repository):
            return path
        return self.directory / resolved.relative_to(self.repository)


@contextmanager
def check_out_revision(path: Path, revision: str) -> Iterator[Checkout]:
    """Copy `revision` of the repository that holds `path`, which need not exist any longer."""
    start = next(each for each in (path, *path.parents) if each.is_dir())
    repository = Path(_run_git(start, "rev-parse", "--show-toplevel")).resolve()
    try:
        commit = _run_git(
            repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
    except InputError:
        raise InputError(f"unknown git revision {revision!r} in {repository}") from None
    with tempfile.TemporaryDirectory(prefix="selparity-git-") as temporary:
        directory, index = Path(temporary).resolve() / "tree", os.path.join(temporary, "index")
        _run_git(repository, "read-tree", commit, GIT_INDEX_FILE=index)
        _run_git(repository, "checkout-index", "-a", f"--prefix={directory}/", GIT_INDEX_FILE=index)
        yield Checkout(repository, directory, commit)


def describe_commit(directory: Path) -> str | None:
    """Return HEAD's hash and whether tracked files differ from it; None outside a repository."""
    try:
        commit = _run_git(directory, "rev-parse", "HEAD")
        changes = _run_git(directory, "--no-optional-locks", "status", "--porcelain", "-uno")
    except (InputError, SetupError):
        return None
    return f"{commit} with uncommitted changes" if changes else commit


def _run_git(directory: Path, *arguments: str, **environment: str) -> str:
    command = ["git", "-C", str(directory), *arguments]
    try:
        result = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise SetupError("@git:REV requires the program git, which is not on PATH") from None
    if result.returncode:
        raise InputError(f"git failed in {directory}: {' '.join(result.stderr.split())}")
    return result.stdout.strip()
