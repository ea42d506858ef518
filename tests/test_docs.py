"""Runs the manual's examples, a page at a time, in an empty directory."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from selparity.core.method import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def list_examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    # The README opens with the two commands that install the project.
    blocks = blocks[2:] if page.name == "README.md" else blocks
    return [
        (kind, code) for kind, code in blocks if kind in ("python", "sh") or get_file_name(code)
    ]


def get_file_name(code):
    return (re.findall(r"\A# file: (\S+)", code) or [None])[0]


def run_line(line, cli):
    """Run a shell line; one that ends in `# exits N` must do so."""
    expected = int((re.findall(r"# exits (\d)", line) or [0])[0])
    words = shlex.split(line, comments=True)
    if words[:1] == ["selparity"] and not {"|", ">", "&&", "||"} & set(words):
        code, *output = cli(*words[1:])
    else:
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        code, *output = done.returncode, done.stdout, done.stderr
    assert code == expected, "\n".join([line, *output])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if list_examples(page)], ids=lambda p: p.stem
)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables = {"__name__": "__main__"}
    for kind, code in list_examples(page):
        if name := get_file_name(code):
            Path(name).write_text(code, encoding="utf-8")
        elif kind == "python":
            exec(compile(code, page.name, "exec"), variables)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_method_table_is_the_catalogue(cli):
    table = cli("methods")[1].partition("\n\n")[0]
    assert len(table.splitlines()) == len(METHODS) + 1
    assert table in (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
