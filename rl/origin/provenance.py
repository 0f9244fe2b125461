"""What a run was made with: library versions, and the state of its source in git."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

import numba

from rl.origin import sources
from rl.origin.script import PYTHON

_PACKAGE = f"{sources.PACKAGE}{os.sep}"


def versions(libraries: Iterable[str]) -> dict[str, str]:
    found = {name: _version(name) for name in sorted(libraries)}
    if "numba" in found and numba.config.DISABLE_JIT:  # plain Python rounds differently
        found["numba"] += " with NUMBA_DISABLE_JIT"
    return {"python": PYTHON, **found}


@cache
def _version(module: str) -> str:
    try:
        return metadata.version(module)
    except metadata.PackageNotFoundError:  # its distribution has another name
        return " ".join(map(metadata.version, metadata.packages_distributions().get(module, [])))


def git_state(paths: Iterable[Path]) -> tuple[dict[str, str], str]:
    """The commit of each repository that holds these files, and their uncommitted diff alone."""
    own = frozenset(path for path in paths if not sources.is_installed(path))
    if all(str(path).startswith(_PACKAGE) for path in own):
        return _remembered(frozenset((path, path.stat().st_mtime_ns) for path in own))
    return _git_state(own)


@cache
def _remembered(stamps: frozenset[tuple[Path, int]]) -> tuple[dict[str, str], str]:
    """Git would be a third of a short call. Its answer holds while the files stay the same."""
    return _git_state(path for path, _ in stamps)


def _git_state(paths: Iterable[Path]) -> tuple[dict[str, str], str]:
    by_folder: dict[Path, list[str]] = defaultdict(list)
    by_root: dict[Path, list[str]] = defaultdict(list)
    for path in sorted(path.resolve() for path in paths):
        ours = path.is_relative_to(sources.PACKAGE.resolve())
        by_folder[sources.PACKAGE if ours else path.parent].append(str(path))
    for folder, names in by_folder.items():
        if root := _git(folder, "rev-parse", "--show-toplevel").strip():
            by_root[Path(root)] += names
    commits, diff = {}, ""
    for root_path, names in by_root.items():
        commits[root_path.name] = _git(root_path, "rev-parse", "--verify", "-q", "HEAD").strip()
        plain = "diff", "--no-ext-diff", "--no-color"
        diff += _git(root_path, *plain, "HEAD", "--", *names)
        untracked = _git(root_path, "ls-files", "-z", "--others", "--exclude-standard", *names)
        for name in filter(None, untracked.split("\0")):
            diff += _git(root_path, *plain, "--no-index", "--", "/dev/null", name)
    return commits, diff


def _git(folder: Path, *args: str) -> str:
    command = ["git", "--literal-pathspecs", "--no-optional-locks", "-C", str(folder), *args]
    try:
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace"
        ).stdout
    except FileNotFoundError:  # git is optional
        return ""
