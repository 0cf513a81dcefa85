"""Every python and sh example in the manual runs, page by page, beside a simulated sample."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nidsmith
from nidsmith.commands.demo import write_sample

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Lines that need no shell run in this process, which has the libraries loaded.
PLAIN_COMMAND = re.compile(r"^(nidsmith [^|<>&$*\\\n]*)$", re.MULTILINE)
# The service guide needs logs of its own, and runs in monitor/test_guide.py.
WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text()) and page.stem != "service"]


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    nidsmith.train(write_sample(folder, size=2000).flows, folder / "model.nids", false_alarms=0.01)
    return folder


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda p: p.stem)
def test_examples_run(page, sample, tmp_path, monkeypatch, nidsmith_command, hurried):
    if "import onnxruntime" in page.read_text():
        pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python")
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        for part in filter(str.strip, PLAIN_COMMAND.split(code)):
            if PLAIN_COMMAND.fullmatch(part):
                status, _, errors = nidsmith_command(*shlex.split(part, comments=True)[1:])
            else:
                done = subprocess.run(
                    ["bash", "-euo", "pipefail", "-c", part], capture_output=True, text=True
                )
                status, errors = done.returncode, done.stderr
            assert status == 0, f"{part}\n{errors}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in nidsmith.__all__ if f"`{name}" not in reference] == []
