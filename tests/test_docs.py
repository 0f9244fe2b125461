"""Blocks fenced as `bash` or `python` run; `sh` marks those that are slow or install things."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {page: re.findall(r"```(bash|python)\n(.*?)```", page.read_text(), re.S) for page in PAGES}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem == "changing-dqn"))
        for page in PAGES
        if BLOCKS[page]
    ],
)
def test_the_quick_commands_work(page):
    for name in "run.py", "scripts":
        Path(name).symlink_to(ROOT / name)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in BLOCKS[page]:
        shell = ["bash", "-ec"] if language == "bash" else [sys.executable, "-c"]
        done = subprocess.run([*shell, text], env=env, capture_output=True, text=True)
        assert done.returncode == 0, text + done.stdout + done.stderr
    for paper in re.findall(r"```latex\n(.*?)```", page.read_text(), re.S):
        assert all(Path(name).exists() for name in re.findall(r"\{(reports/.*?)\}", paper))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]+)', page.read_text()):
        assert (page.parent / link).exists(), link
