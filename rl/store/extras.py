"""What may be added to a run after it is made: a note, tags and later evaluations."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from rl.errors import warn
from rl.store import files


class Evaluation(msgspec.Struct):
    episodes: int
    changes: dict[str, Any]  # to the task's keys
    mean: float  # of the returns
    deviation: float
    length: float
    truncated: float
    of_run: float  # the time in the run's record, since a run that is made again may differ


class Extras(msgspec.Struct, omit_defaults=True):
    note: str = ""
    tags: list[str] = []
    evaluations: dict[str, Evaluation] = {}


NONE = Extras()


def read(run: Path | str) -> Extras:
    if not os.access(f"{run}/{files.EXTRAS}", os.F_OK):  # far quicker than an exception
        return NONE
    try:
        return files.read_json(Path(run, files.EXTRAS), Extras)
    except files.Unreadable as error:
        warn(f"{error}, so the run's note, tags and later evaluations are left out")
        return NONE


def current_evaluations(run: Path) -> dict[str, Evaluation]:
    found = read(run).evaluations
    made = files.readable_record(run).get("time") if found else None
    return {name: each for name, each in found.items() if each.of_run == made}


def label(run: Path, note: str | None, tags: Sequence[object] | str | None) -> None:
    """None leaves one as it is."""
    changes: dict[str, Any] = {} if note is None else {"note": note}
    if tags is not None:
        changes["tags"] = list(dict.fromkeys(map(str, [tags] if isinstance(tags, str) else tags)))
    if changes:
        _change(run, **changes)


def add_evaluation(run: Path, name: str, evaluation: Evaluation) -> None:
    _change(run, evaluations=read(run).evaluations | {name: evaluation})


def _change(run: Path, **changes: Any) -> None:
    if (new := msgspec.structs.replace(old := read(run), **changes)) != old:
        run.mkdir(parents=True, exist_ok=True)
        files.write_json(run / files.EXTRAS, new)
