"""A run that another study in the same folder has finished is copied, not trained again."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from rl.planning import identity
from rl.planning.arm import Arm, Entry
from rl.store import damage, events, files
from rl.store.writer import write_record


def find(plan: Sequence[Entry], study: Path) -> None:
    """Fills in each entry's `elsewhere`. Its `missing` comes first."""
    lacking = [x for x in plan if len(x.stored) < len(x.arms) and x.arm.setup.findings.repeatable]
    by_version = defaultdict(list)
    for other in sorted(study.parent.glob("[!.]*")) if lacking else ():
        with suppress(OSError):  # a file, or a folder that is not ours to read
            for name in sorted(os.listdir(other)) if other != study else ():  # noqa: PTH208
                by_version[name.rpartition("-")[2]].append((other, name))
    for entry in lacking:
        for other, name in by_version[entry.arm.version]:
            for seed in entry.arms.keys() - entry.stored.keys() - entry.elsewhere.keys():
                if _serves(run := other / name / f"seed_{seed}", entry.arms[seed], seed):
                    entry.elsewhere[seed] = run


def _serves(run: Path, arm: Arm, seed: int) -> bool:
    record = files.readable_record(run)
    if record.get("version") != arm.version or record["config"]["seed"] != seed:
        return False
    then, now = (identity.essence(identity.stored(x), x) for x in (record["config"], arm.config))
    same = then == now and record["inputs"] == arm.inputs and record["sources"] == arm.sources
    return same and not identity.edited_files(record, ()) and damage.is_done(run, record)


def copy(entry: Entry, command: str) -> int:
    """Says how many runs it brought over. Each is a whole copy, which outlives its source."""
    brought = [
        seed for seed, source in entry.elsewhere.items() if _copy(source, entry, seed, command)
    ]
    entry.stored |= {seed: entry.arm.path(seed) for seed in brought}
    return len(brought)


def _copy(source: Path, entry: Entry, seed: int, command: str) -> bool:
    run, arm, record = entry.arm.path(seed), entry.arms[seed], files.readable_record(source)
    run.mkdir(parents=True, exist_ok=True)
    if not record or not (lock := files.claim(run)):
        return False
    with closing(lock):
        for path in files.own_files(run):
            if path.name != files.LOCK:
                path.unlink()
        with suppress(FileNotFoundError):  # it is being removed, which the check below finds
            for path in files.own_files(source):
                name = events.file_name() if files.EVENTS.fullmatch(path.name) else path.name
                if name not in (files.RECORD, files.LOCK):
                    with files.replacing(run / name) as new, path.open("rb") as old:
                        shutil.copyfileobj(old, new)
        if damage.damaged_file(run, record):
            return False
        place = {"study": run.parents[1].name, "arm": arm.key, "fitted": arm.extra["fitted"]}
        place |= {"tuning": arm.extra.get("tuning", False), "reused": record["study"]}
        write_record(
            run, record | place | {"command": command}, record["status"], time=record["time"]
        )
    return True
