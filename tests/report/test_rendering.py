import base64
import csv
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from tables import toy_table

import nidsmith
from nidsmith.phrases import listing
from nidsmith.report.wording import percent

HOSTILE = ["<script>alert(1)</script>", "=1+1", "[red]x[/blue]", "\x1b[31mred", r"$\bad{$"]
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files"
)
# Frames the report at a screen's size, and writes down what a reader would meet.
PROBE = """<body><iframe src="report.html" width="{width}" height="800" onload="
  const page = contentDocument, root = page.documentElement;
  document.body.textContent = [
    'scripts', page.scripts.length,
    'broken', [...page.images].filter(image => !image.naturalWidth).length,
    'overflow', root.scrollWidth - root.clientWidth,
    'answers', Math.round(page.querySelector('.answers').getBoundingClientRect().bottom)].join(' ')
"></iframe>"""


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    table = toy_table(sizes={"benign": 400, **dict.fromkeys(HOSTILE, 40)})
    table.rename(dict(zip(table.columns[:4], HOSTILE, strict=False))).write_csv(folder / "flows.csv")
    nidsmith.run(folder / "flows.csv", folder, false_alarms=0.05)
    return folder


def test_users_text_stays_text_in_the_report(hostile):
    page = (hostile / "report.html").read_text()
    assert "&lt;script&gt;" in page and r"\x1b[31mred" in page
    assert "<script" not in page and "\x1b" not in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    charts = [base64.b64decode(image) for image in re.findall(r'base64,([^"]+)', page)]
    texts = {text for chart in charts for text in ElementTree.fromstring(chart).itertext()}
    assert {HOSTILE[0], HOSTILE[4]} <= texts


@pytest.mark.parametrize(
    "arguments", ["inspect", "evaluate model.nids", "audit model.nids", "detect model.nids"]
)
def test_users_text_stays_text_on_the_terminal(nidsmith_command, hostile, monkeypatch, arguments):
    monkeypatch.chdir(hostile)
    status, output, errors = nidsmith_command(*arguments.split(), "flows.csv")
    assert status == 0 and "[red]x[/blue]" in output + errors and "\x1b" not in output + errors


def test_users_text_stays_text_in_csv(hostile, tmp_path):
    nidsmith.detect(hostile / "model.nids", hostile / "flows.csv", tmp_path / "alerts.csv")
    nidsmith.synth(hostile / "flows.csv", class_name="=1+1", rows=5, out=tmp_path / "made.csv")
    for path in tmp_path.iterdir():
        cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
        assert "'=1+1" in cells and "=1+1" not in cells


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("width", [375, 1280])
def test_reads_in_a_browser(hostile, tmp_path, width):
    probe = hostile / f"probe-{width}.html"
    probe.write_text(PROBE.format(width=width))
    flags = [*BROWSER_FLAGS.split(), f"--user-data-dir={tmp_path}", *["--no-sandbox"] * (os.geteuid() == 0)]
    shown = subprocess.run(
        ["chromium", *flags, "--dump-dom", probe.as_uri()], capture_output=True, timeout=120
    )
    found = re.search(r"scripts 0 broken 0 overflow 0 answers (\d+)", shown.stdout.decode())
    assert found, shown.stdout
    assert width < 700 or int(found[1]) <= 800


def test_small_rates_never_read_as_none_or_all():
    shares = [0, 0.00001, 0.001, 0.5, 0.123, 0.99996, 1]
    assert [*map(percent, shares)] == ["0%", "0.001%", "0.1%", "50%", "12.3%", "99.996%", "100%"]


def test_lists_read_as_prose():
    assert [listing("abcde"[:n], 3) for n in (0, 1, 2, 5)] == ["", "a", "a and b", "a, b and 3 more"]
