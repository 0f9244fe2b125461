"""Arms' folders: their names, and which version of an arm is the current one.

OUT/STUDY/maze-dqn-lr_0.01-KEY-VERSION/seed_0 holds a run. KEY stands for the config and
VERSION for the code and input files.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rl.config.tree import Config, spell
from rl.errors import InputError
from rl.store import files

NOTES, SCRIPT, PLANS = "arm.json", "script.pkl", "plans"
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # by Windows
_SHOWN, _HIDDEN = ".tfevents.", ".superseded."


def folder_name(config: Config, changed: Config, key: str, version: str) -> str:
    """Short, legal on every system, and free of characters that a regex would trip on."""
    words = [config["env"]["name"], config["agent"]["name"], config["preset"] or ""]
    for name, value in sorted(changed.items()):
        words.append(f"{name.removeprefix('agent.').removeprefix('env.')}_{spell(value)}")
    text = "-".join(re.sub(r"[^A-Za-z0-9._-]+", "_", word).strip("_.") for word in words if word)
    return f"{text[:56].rstrip('-_.')}-{key}-{version}"


class Study:
    def __init__(self, out: str, name: str) -> None:
        if not re.fullmatch(r"\w([\w. +-]{0,62}[\w+-])?", name) or _RESERVED.fullmatch(name):
            raise InputError(
                f"study={name}: a study names a folder, so use up to 64 letters, digits, "
                "spaces and . _ + -"
            )
        self.name, self.path = name, Path(out).expanduser().absolute() / name
        self.versions: dict[str, dict[str, Path]] = defaultdict(dict)
        for folder in self.path.glob("*-*-*"):
            _, key, version = folder.name.rsplit("-", 2)
            self.versions[key][version] = folder

    def make_current(self, key: str, folder: Path, notes: dict[str, Any]) -> None:
        """Hide the arm's other versions from loading and TensorBoard, and show this one."""
        for other in self.versions[key].values():
            if other != folder:
                _annotate(other, {"superseded": True})
                _rename_events(other, _SHOWN, _HIDDEN)
        folder.mkdir(parents=True, exist_ok=True)
        if files.read_json(folder / NOTES).get("superseded"):
            _rename_events(folder, _HIDDEN, _SHOWN)
        _annotate(folder, {"superseded": False, **notes})

    def release_names(self, keys: set[str], names: set[tuple[str, str]]) -> None:
        """On each task a name belongs to the arms last asked for, not to an earlier trial."""
        for key, folders in self.versions.items() if names else ():
            for folder in folders.values() if key not in keys else ():
                notes = files.read_json(folder / NOTES)
                if (notes.get("name"), notes.get("task")) in names:
                    _annotate(folder, {"name": None, "order": 10**9})

    def save_script(self, folder: Path, data: bytes) -> None:
        """What stored agents need of the user's script, which no other process can import."""
        if data and not (folder / SCRIPT).exists():
            files.write_atomically(folder / SCRIPT, data)

    def save_plan(self, name: str, seeds: dict[str, list[int]]) -> None:
        """What one command asked for, by arm, for the filter `plan=NAME`."""
        path = self.path / PLANS / f"{name}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_json(path, seeds)


def _annotate(folder: Path, notes: dict[str, Any]) -> None:
    old = {"superseded": False} | files.read_json(folder / NOTES)
    if old | notes != old:
        files.write_json(folder / NOTES, old | notes)


def _rename_events(folder: Path, old: str, new: str) -> None:
    for path in list(folder.glob(f"*/events.out{old}*")):
        with suppress(FileNotFoundError):  # another sweep was quicker
            path.replace(path.with_name(path.name.replace(old, new)))


def remove(run: Path) -> bool:
    """Unless it is running. The record goes first, so that half a run never counts."""
    lock = files.claim(run)
    if lock is None:
        return False
    (run / files.RECORD).unlink()
    lock.close()
    shutil.rmtree(run)
    if {path.name for path in run.parent.iterdir()} <= {NOTES, SCRIPT}:
        shutil.rmtree(run.parent)
    return True


def find_runs(root: Path) -> Iterator[Path]:
    if (root / files.RECORD).exists():
        yield root
    else:
        for child in sorted(root.iterdir()):
            if child.is_dir() and not child.name.startswith("."):
                yield from find_runs(child)
