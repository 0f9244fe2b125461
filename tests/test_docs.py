"""Blocks fenced as `bash` or `python` run; `sh` marks those that are slow or install things."""

import inspect
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import rl
from rl.analysis.metrics import METRICS
from rl.core import Spec

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW = "changing-dqn", "first-study", "reports", "sweeps", "tracking"
BLOCKS = {page: re.findall(r"```(bash|python)\n(.*?)```", page.read_text(), re.S) for page in PAGES}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in SLOW))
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


def signature(thing):
    """As the API page writes it. The `plot` decorator makes `ax` and `style` optional."""
    outer = inspect.signature(thing, follow_wrapped=False).parameters
    found = [outer.get(name, each) for name, each in inspect.signature(thing).parameters.items()]
    bare = [each.replace(annotation=each.empty) for each in found if each.name != "self"]
    text = str(inspect.Signature(bare)).replace(repr(METRICS), "METRICS")
    return re.sub(r"<class 'numpy\.(\w+)'>", r"\1", text)


def test_the_api_page_matches_the_code():
    page = (ROOT / "docs/api.md").read_text()
    homes = {name: path for path, name in re.findall(r"`(rl[\w.]*\.([A-Z]\w*))", page)}
    cells = " ".join(re.findall(r"^\| (.*?) \|", page, re.M))
    listed = dict(re.findall(r"`(\w+\.[\w.]+)(\(.*?\))?`", cells))
    wanted = {f"rl.{name}" for name in rl.__all__}
    for path in [*PAGES, *(ROOT / "examples").glob("*.py")]:
        for module, names in re.findall(r"^from (rl\S*) import (.*)", path.read_text(), re.M):
            wanted |= {f"{module}.{name}" for name in names.split(", ")}
    assert not wanted - listed.keys()

    samples = {"Exact": rl.solve("env=student"), "Spec": Spec(1)}
    for name, written in listed.items():
        owner, _, member = name.partition(".")
        if owner in samples:  # their attributes exist only on an instance
            thing = getattr(samples[owner], member)
        else:
            thing = pkgutil.resolve_name(f"{homes.get(owner, owner)}.{member}")
        if written or inspect.isfunction(thing) or inspect.ismethod(thing):
            assert written == signature(thing), name
