"""The data files that a user's code reads, as Python's audit events report them."""

import hashlib
import os
import site
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_CODE = ".py", ".pyc", ".so", ".pyd", ".jit", ".tdlab", ".nbi", ".nbc"
_SYSTEM = "/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/"
by_module: dict[str, set[Path]] = defaultdict(set)  # what each one read as it was imported
_watchers: list[set[Path]] = []
_writes: Counter[Path] = Counter()  # a file that is written once is a cache, and more often a log


@cache
def start() -> None:
    """Listen from now on, which slows Python a little."""
    sys.addaudithook(_on_event)


@cache
def _not_data() -> tuple[str, ...]:
    libraries = *site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent)
    hidden = f"{Path.home()}{os.sep}."  # the settings and caches of libraries
    return *libraries, *_SYSTEM, hidden


def _on_event(event: str, args: Any) -> None:
    if event != "open" or not isinstance(args[0], str | bytes | os.PathLike):
        return
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "") if frame else ""
    importing = getattr(frame and frame.f_globals.get("__spec__"), "_initializing", False)
    if not (importing or _watchers):
        return
    path = Path(os.fsdecode(args[0])).absolute()
    if args[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT):
        _writes[path] += 2 if args[2] & os.O_APPEND else 1
    elif not (path.name.endswith(_CODE) or str(path).startswith(_not_data())):
        (by_module[module] if importing else _watchers[-1]).add(path)


@contextmanager
def watch(found: set[Path]) -> Iterator[None]:
    """Add to `found` what is read meanwhile, other than by an import."""
    start()
    _watchers.append(found)
    try:
        yield
    finally:
        _watchers.pop()


def inputs(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in set(paths) if _writes[path] < 2 and os.path.isfile(path))  # noqa: PTH113


def digests(paths: Iterable[Path]) -> dict[str, str]:
    """By path, from the working folder if it lies there, so that a project can move."""
    return {str(nearby(path)): digest(path) for path in inputs(paths)}


def nearby(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def digest(path: Path) -> str:
    """Empty if the file is gone."""
    try:
        stat = path.stat()
        return _digest(path, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)
    except OSError:
        return ""


@cache
def _digest(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
