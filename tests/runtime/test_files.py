import errno
import os
import stat

import pytest

from selparity import InputError
from selparity.runtime import files
from selparity.runtime.files import INDEX_NAME, SIGNATURE, write_file, write_files


def list_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def test_a_file_is_replaced_only_if_signed_or_on_request(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("x,y\n")
    with pytest.raises(InputError, match=r"data\.csv exists.*--overwrite"):
        write_file(path, f"# {SIGNATURE}")
    assert path.read_text() == "x,y\n"
    write_file(path, "." * 200_000 + SIGNATURE, overwrite=True)
    write_file(path, f"# {SIGNATURE}")
    assert path.read_text() == f"# {SIGNATURE}"


def test_the_mode_and_a_symbolic_link_are_kept(tmp_path):
    target, link = tmp_path / "private", tmp_path / "link"
    write_file(target, SIGNATURE)
    target.chmod(0o600)
    link.symlink_to(target)
    write_file(link, f"{SIGNATURE} again")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (
        f"{SIGNATURE} again",
        0o600,
    )


def test_a_full_disk_leaves_the_previous_content(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_file(tmp_path / "out", SIGNATURE)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        write_file(tmp_path / "out", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == [SIGNATURE]


def test_one_foreign_or_edited_file_stops_every_write(tmp_path):
    write_files(tmp_path, {"a.csv": "1", "report.md": "1"})
    write_files(tmp_path, {"a.csv": "2", "report.md": "2"})
    (tmp_path / "report.md").write_text("my notes")
    (tmp_path / "b.csv").write_text("my data")
    for name in ("report.md", "b.csv"):
        with pytest.raises(InputError, match=name):
            write_files(tmp_path, {"a.csv": "3", name: "3"})
    assert [(tmp_path / name).read_text() for name in ("a.csv", "report.md")] == ["2", "my notes"]
    write_files(tmp_path, {"report.md": "3"}, overwrite=True)
    assert (tmp_path / "report.md").read_text() == "3"


def test_pruning_deletes_only_unedited_files(tmp_path):
    write_files(tmp_path, {"tables/old": "1", "tables/edited": "1", "other": "1"})
    (tmp_path / "tables/edited").write_text("2")
    (tmp_path / "tables/foreign").write_text("2")
    write_files(tmp_path, {"tables/new": "1"}, prune=("tables/",))
    expected = [INDEX_NAME, "other", "tables/edited", "tables/foreign", "tables/new"]
    assert list_files(tmp_path) == expected


def test_an_interrupted_write_can_be_repeated(tmp_path, monkeypatch):
    def interrupt_at_b(path, content):
        if path.name == "b":
            raise KeyboardInterrupt
        replace_file(path, content)

    replace_file = files.replace_file
    write_files(tmp_path, {"a": "1", "b": "1"})
    with monkeypatch.context() as patch:
        patch.setattr(files, "replace_file", interrupt_at_b)
        with pytest.raises(KeyboardInterrupt):
            write_files(tmp_path, {"a": "2", "b": "2"})
    write_files(tmp_path, {"a": "3", "b": "3"})
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == "3"


def test_a_link_out_of_the_directory_is_refused(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/tables").symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="symbolic link"):
        write_files(tmp_path / "out", {"tables/a": "1"})
    assert list_files(tmp_path / "outside") == []


def test_a_directory_without_an_index_is_recognised_by_its_page(tmp_path):
    (tmp_path / "report.html").write_text("<title>a · selparity</title>", encoding="utf-8")
    (tmp_path / "report.md").write_text("old")
    write_files(tmp_path, {"report.md": "new"})
    assert (tmp_path / "report.md").read_text() == "new"
