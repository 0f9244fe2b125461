"""Arms' folders: their names, their notes, and which version of an arm is the current one.

OUT/STUDY/maze-dqn-lr_0.01-KEY-VERSION/seed_0 holds a run. KEY stands for the config and
VERSION for the code and input files.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from rl.config.tree import Config, spell
from rl.errors import InputError, warn
from rl.store import files

NOTES, SCRIPT, PLANS = "arm.json", "script.pkl", "plans"
LAST = 10**9
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # by Windows
_FOLDER = re.compile(r".*-([0-9a-f]{10})-([0-9a-f]{8})")


class Notes(msgspec.Struct, omit_defaults=True):
    """What can change about a version of an arm. Its runs never do."""

    superseded: bool = False
    asked: float = 0.0  # when a command last chose it over another version
    key: str | None = None  # the arm's key now, if a release has changed how it is written
    verified: list[str] = []  # the versions that made one of its runs again, bit for bit
    inputs: dict[str, dict[str, str]] = {}  # the digests of each such version's files
    counts_as: str | None = None  # the one among them that was last asked for
    name: str | None = None  # from a sweep's file
    order: int = LAST
    task: str | None = None
    tuned: dict[str, Any] = {}
    search: dict[str, Any] = {}  # its metric, and what each trial tried and scored


def read_notes(folder: Path) -> Notes:
    try:
        return files.read_json(folder / NOTES, Notes)
    except files.Unreadable as error:
        warn(f"{error}; the command that made its runs will write it again")
        return Notes()


def belongs(record: files.Record, folder: str) -> bool:
    """Whether a folder of this name, or a copy of one, is that of the record's arm and version."""
    return f"-{record['arm']}-{record['version']}" in folder


def folder_name(config: Config, changed: Config, key: str, version: str) -> str:
    """Short, legal on every system, and free of characters that a regex would trip on."""
    words = [config["env"]["name"], config["agent"]["name"], config["preset"] or ""]
    for name, value in sorted(changed.items()):
        words.append(f"{name.removeprefix('agent.').removeprefix('env.')}_{spell(value)}")
    text = "-".join(re.sub(r"[^A-Za-z0-9._-]+", "_", word).strip("_.") for word in words if word)
    return f"{text[:56].rstrip('-_.')}-{key}-{version}"


@dataclass(eq=False)
class Folder:
    """One version of an arm."""

    path: Path
    version: str
    notes: Notes

    def records(self) -> Iterator[files.Record]:
        found = filter(None, map(files.readable_record, self.path.glob("seed_*")))
        return (each for each in found if belongs(each, self.path.name))

    @cached_property
    def sample(self) -> files.Record:
        """The record of one of its runs, if it has any."""
        return next(self.records(), {})

    def has_result(self) -> bool:
        return any(record["status"] in files.DONE for record in self.records())

    def counts_as(self, version: str) -> bool:
        return version == self.version or version in self.notes.verified

    def annotate(self, **changes: Any) -> None:
        self.notes = msgspec.structs.replace(self.notes, **changes)
        if self.notes != Notes() or (self.path / NOTES).exists():
            _write_if_other(self.path / NOTES, files.as_json(self.notes))

    def show(self, shown: bool) -> None:
        """To loading and to TensorBoard, which reads only files with `tfevents` in their name."""
        old, new = ("superseded", "tfevents") if shown else ("tfevents", "superseded")
        if self.notes.superseded == shown:
            self.annotate(superseded=not shown)
            for path in list(self.path.glob(f"*/events.out.{old}.*")):
                if files.EVENTS.fullmatch(path.name):
                    with suppress(FileNotFoundError):  # another sweep was quicker
                        path.replace(path.with_name(path.name.replace(old, new)))


class Study:
    def __init__(self, path: Path) -> None:
        self.name, self.path = path.name, path
        self.folders: dict[str, list[Folder]] = defaultdict(list)  # by their arm's key
        for child in sorted(path.glob("*-*-*")):
            if (named := _FOLDER.fullmatch(child.name)) and child.is_dir():
                notes = read_notes(child)
                self.folders[notes.key or named[1]].append(Folder(child, named[2], notes))

    @classmethod
    def named(cls, out: str, name: str) -> Study:
        if not re.fullmatch(r"\w([\w. +-]{0,62}[\w+-])?", name) or _RESERVED.fullmatch(name):
            raise InputError(
                f"study={name}: a study names a folder, so use up to 64 letters, digits, "
                "spaces and . _ + -"
            )
        return cls(Path(out).expanduser().absolute() / name)

    def move(self, old_key: str, key: str) -> None:
        """Count another key's folders as versions of this arm. `ask_for` makes it last."""
        self.folders[key] += self.folders.pop(old_key)

    def ask_for(self, key: str, version: str, **notes: Any) -> None:
        """Show this version. It takes the others' place once it has a result."""
        folders = self.folders[key]
        contested = any(not (each.counts_as(version) or each.notes.superseded) for each in folders)
        for folder in folders:
            changes = {"key": None if f"-{key}-" in folder.path.name else key}
            if folder.counts_as(version):
                folder.show(True)
                changes |= notes | {"counts_as": None if folder.version == version else version}
                changes |= {"asked": time.time()} if contested else {}  # type: ignore[dict-item]
            folder.annotate(**changes)

    def make_folder(self, key: str, version: str, path: Path, script: bytes) -> None:
        """`script` is what stored agents need of the user's script, which no one can import."""
        path.mkdir(parents=True, exist_ok=True)
        if all(each.path != path for each in self.folders[key]):
            self.folders[key].append(Folder(path, version, Notes()))
        if script:
            _write_if_other(path / SCRIPT, script)

    def supersede(self, key: str, version: str) -> None:
        """Hide the arm's other versions, if this one has a result."""
        folders = self.folders[key]
        others = [
            each for each in folders if not (each.counts_as(version) or each.notes.superseded)
        ]
        if others and any(each.has_result() for each in folders if each.counts_as(version)):
            for folder in others:
                folder.show(False)

    def release_names(self, keys: set[str], names: set[tuple[str, str]]) -> None:
        """On each task a name belongs to the arms last asked for, not to an earlier trial."""
        for key, folders in self.folders.items() if names else ():
            for folder in folders if key not in keys else ():
                if (folder.notes.name, folder.notes.task) in names:
                    folder.annotate(name=None, order=LAST)

    def save_plan(self, name: str, seeds: dict[str, list[int]]) -> None:
        """What one command asked for, by arm, for the filter `plan=NAME`."""
        (self.path / PLANS).mkdir(parents=True, exist_ok=True)
        _write_if_other(self.path / PLANS / f"{name}.json", files.as_json(seeds))


def _write_if_other(path: Path, data: bytes) -> None:
    if files.read_bytes(path) != data:
        files.write_atomically(path, data)


def remove(run: Path) -> bool:
    """Unless it is running. The record goes first, so that half a run never counts."""
    lock = files.claim(run)
    if lock is None:
        return False
    (run / files.RECORD).unlink()
    lock.close()
    for path in files.own_files(run):
        path.unlink()
    (run / files.EXTRAS).unlink(missing_ok=True)
    with suppress(OSError):  # the user keeps something there
        run.rmdir()
    if not any(run.parent.glob(f"*/{files.RECORD}")):
        for name in NOTES, SCRIPT:
            (run.parent / name).unlink(missing_ok=True)
        with suppress(OSError):
            run.parent.rmdir()
    return True
