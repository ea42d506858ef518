"""Pages as headless Chromium lays them out. Run with `pytest tests/browser`."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import selparity

NAMES = ["<b>", "=1+1", "a|b", "50%_x", "$x$", '"); q("', "<img src=x>"]
DESKTOP, PHONE, PAPER = (1280, 720), (360, 740), (680, 1010)  # paper: A4 within its margins
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

# Each page goes in a frame of the size to be tried, and this script measures them all.
MEASURE = """
onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    const all = selector => [...page.querySelectorAll(selector)];
    const seen = selector => all(selector).filter(node => node.checkVisibility());
    found[frame.id] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      cutTables: seen(".scroll").filter(box => box.scrollWidth > box.clientWidth + 1).length,
      answers: all(".answer").map(node => [node.innerText, node.getBoundingClientRect().bottom]),
      scales: seen(".whole, .part").map(svg => svg.getScreenCTM().a),
      drawn: seen(".whole, .part").map(svg => svg.getBBox().width),
      hiddenTables: all("table").length - seen("table").length,
      brokenLinks: all("a").filter(a => !page.querySelector(a.getAttribute("href"))).length,
      foreign: all("b, img, script, link, iframe").length,
      cells: all("td").map(node => node.textContent),
      labels: all("svg text").map(node => node.textContent),
    };
  }
  document.body.textContent = JSON.stringify(found);
};
"""


def chromium(directory, *arguments):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "these tests need chromium on PATH"
    command = [program, *FLAGS, f"--user-data-dir={directory / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()


def broken_port(X, y):
    raise ValueError("<b> " + "a_long_word_" * 20)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")
    methods = ["forward-p", "backward-p", "forward-aic", "backward-bic", "lasso-cp", "full", "full"]
    study = {
        "title": NAMES[-1],
        "methods": [{"label": a, "method": b} for a, b in zip(NAMES, methods, strict=True)],
        "metrics": ["tp", "ce", "inclusion"],
        "design": {"kind": "equicorrelated", "n": 40, "p": 3, "q": 2, "snr": 1},
        "sweep": [{"snr": [0.5, 1, 2]}, {"p": [1, 2, 3], "q": [1, 2, 3]}],
    }
    selparity.run(study, out=directory / "study", reps=20, r_reps=1, jobs=0)
    selparity.check(
        "r:datasets::mtcars", "mpg", "full", engine=broken_port, out=directory / "check"
    )
    return directory


@pytest.fixture(scope="module")
def layouts(directory):
    frames = []
    for name in ("study", "check"):
        page = (directory / name / "report.html").read_text(encoding="utf-8")
        printed = page.replace("@media print", "@media all").replace("@media screen", "@media none")
        views = {"desktop": (page, DESKTOP), "phone": (page, PHONE), "paper": (printed, PAPER)}
        frames += [
            f'<iframe id="{name} {view}" width={width} height={height} '
            f'srcdoc="{html.escape(text)}"></iframe>'
            for view, (text, (width, height)) in views.items()
        ]
    stage = directory / "stage.html"
    text = f"<!doctype html><meta charset=utf-8><script>{MEASURE}</script>{''.join(frames)}"
    stage.write_text(text, encoding="utf-8")
    dump = chromium(directory, "--dump-dom", stage.as_uri())
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))


@pytest.mark.parametrize("view", ["desktop", "phone", "paper"])
@pytest.mark.parametrize("name", ["study", "check"])
def test_a_page_fits_its_width_and_holds_only_our_markup(layouts, name, view):
    layout = layouts[f"{name} {view}"]
    assert (layout["overflow"], layout["foreign"], layout["brokenLinks"]) == (0, 0, 0)
    assert view == "phone" or layout["cutTables"] == 0


@pytest.mark.parametrize(("view", "size"), [("desktop", DESKTOP), ("phone", PHONE)])
def test_the_first_screen_has_the_answers(layouts, view, size):
    (agreement, _), (_, bottom), _ = layouts[f"study {view}"]["answers"]
    assert agreement.startswith("✓ Yes")
    assert bottom < size[1]
    assert layouts[f"check {view}"]["answers"][0][0].startswith("✗ No")


@pytest.mark.parametrize("view", ["desktop", "phone", "paper"])
def test_figures_are_drawn_large_enough_to_read(layouts, view):
    layout = layouts[f"study {view}"]
    assert min(layout["drawn"]) > 100
    assert 8 * min(layout["scales"]) >= 7.5  # pixels high, for a tick's label


def test_names_stay_text(layouts):
    layout = layouts["study desktop"]
    assert set(NAMES) <= set(layout["cells"]) & set(layout["labels"])


def test_printing_opens_what_is_folded(layouts, directory):
    assert layouts["study desktop"]["hiddenTables"] > 0
    assert layouts["study paper"]["hiddenTables"] == 0
    page = (directory / "study/report.html").as_uri()
    chromium(directory, f"--print-to-pdf={directory / 'study.pdf'}", page)
    assert (directory / "study.pdf").read_bytes().count(b"/Type /Page\n") > 3
