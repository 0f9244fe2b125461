"""Every stored run as a row."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rl.config.labels import Described, described, label
from rl.config.tree import flatten, sort_key
from rl.errors import InputError, warn
from rl.store import damage, files
from rl.store.arms import Notes, read_notes

Row = dict[str, Any]
_SEED = re.compile(r"seed_(\d+)")


@dataclass(eq=False)
class _Version:
    """The runs of one arm that may be pooled: one version's, and those verified as equal."""

    arm: Described
    notes: Notes
    rows: list[Row] = field(default_factory=list)
    superseded: bool = True
    pending: bool = False  # it was asked for after the current one, and has no result yet
    asked: float = 0.0

    @property
    def has_result(self) -> bool:
        return any(row["status"] in (*files.DONE, "damaged") for row in self.rows)


def scan(root: str | Path, checked: Callable[[list[Row]], list[Row]] = list) -> list[Row]:
    """All runs below a folder, superseded ones too, in the order of study, task, arm and seed.

    Only the rows that `checked` picks have their files checked. The others' `status` is a claim.
    """
    root = Path(root).expanduser().absolute()
    if not root.is_dir():
        raise InputError(f"there is no folder {root}; train something first, or name the folder")
    studies: dict[Path, dict[Path, dict[Path, files.Record]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for run, record in _walk(root):
        studies[run.parent.parent][run.parent][run] = record
    studies = {
        path: folders
        for path, folders in studies.items()
        if any(record for runs in folders.values() for record in runs.values())
    }
    rows, repeats = [], Counter(path.name for path in studies)
    for path, folders in studies.items():
        # Studies of one name in different places stay apart.
        apart = repeats[path.name] > 1
        name = "-".join(path.relative_to(root.parent).parts) if apart else path.name
        rows += [row | {"study": name} for row in _labelled(_versions(folders))]
    for row in checked(rows):
        run = Path(row["path"])
        if record := studies[run.parent.parent][run.parent][run]:
            row["status"], row["error"] = damage.state(run, record)
    return sorted(rows, key=lambda row: (row["study"], row["task"], row["arm_index"], row["seed"]))


def _walk(folder: Path) -> Iterator[tuple[Path, files.Record]]:
    """A run whose record cannot be read comes with an empty one."""
    try:
        if record := files.read_record(folder):
            yield folder, record
            return
    except files.Unreadable as error:
        warn(f"{error}, so it is left out")
        yield folder, {}
    try:
        names = sorted(each.name for each in os.scandir(folder) if each.is_dir())
    except OSError as error:
        warn(f"{folder} is left out: {error.strerror}")
        return
    for name in names:
        if not name.startswith("."):
            yield from _walk(folder / name)


def _versions(folders: dict[Path, dict[Path, files.Record]]) -> list[_Version]:
    versions: dict[tuple[str, str], _Version] = {}
    originals: dict[tuple[str, str], Path] = {}
    for folder in sorted(folders, key=lambda path: len(path.name)):  # a copy's name is longer
        runs, notes = folders[folder], read_notes(folder)
        records = [record for record in runs.values() if record]
        sample = next(
            (x for x in records if f"{x['arm']}-{x['version']}" in folder.name),
            records and records[0],
        )
        if not sample:
            continue
        original = originals.setdefault((sample["arm"], sample["version"]), folder)
        if original != folder:
            warn(f"{folder} is a copy of {original.name}; each seed counts once")
            notes = read_notes(original)
        for run, record in sorted(runs.items(), key=lambda item: len(item[0].name)):
            if row := _row(run, record, sample, notes):
                fields = record or sample
                arm = described(fields["config"], fields["inputs"], fields.get("by_seed", {}))
                arm = arm._replace(name=notes.name, key=row["arm_id"])
                version = versions.setdefault((arm.key, row["counts_as"]), _Version(arm, notes))
                if (
                    not notes.counts_as and fields["arm"] == sample["arm"]
                ):  # today's settings and files name it
                    version.arm, version.notes = arm, notes
                moved = run.name != f"seed_{row['seed']}" or fields["arm"] != sample["arm"]
                version.rows.append(row | {"copy": original != folder or moved})
                version.superseded &= notes.superseded
                version.asked = max(version.asked, notes.asked, row["time"])
    _settle(list(versions.values()))
    return list(versions.values())


def _row(run: Path, record: files.Record, sample: files.Record, notes: Notes) -> Row | None:
    if record:
        status, error = record["status"], record.get("error")
    elif named := _SEED.fullmatch(run.name):
        record = sample | {"config": sample["config"] | {"seed": int(named[1])}, "seconds": None}
        status, error = "damaged", f"{files.RECORD} cannot be read"
    else:
        return None
    config = flatten(record["config"])
    row = {
        "run": "/".join(run.parts[-3:]),
        "study": "",
        "env": config["env.name"],
        "task": "",
        "agent": config["agent.name"],
        "arm": "",
        "seed": config["seed"],
        "status": status,
        "path": str(run),
        "arm_id": notes.key or record["arm"],
        "version": record["version"],
        "counts_as": notes.counts_as or record["version"],
        "tuning": record.get("tuning", False),
        "error": error,
        "time": record["time"],
        "seconds": record.get("seconds"),
        "backend": record.get("backend"),
    }
    facts = {f"task.{name}": value for name, value in record.get("task", {}).items()}
    return row | config | facts | row  # the user's own keys must not overwrite these


def _settle(versions: Sequence[_Version]) -> None:
    """An arm has one current version: of those with a result, the one last asked for."""
    rivals = defaultdict(list)
    for version in versions:
        if not version.superseded:
            rivals[version.arm.key].append(version)
    for some in rivals.values():
        current = max(some, key=lambda each: (each.has_result, each.asked))
        for version in some:
            version.pending = version.asked > current.asked
            version.superseded = version is not current and not version.pending


def _labelled(versions: list[_Version]) -> Iterator[Row]:
    versions.sort(key=lambda each: (each.notes.order, _order(each.arm)))
    index: dict[str, int] = {}  # an arm has one place in its study, whatever the task
    labels: dict[str, tuple[str, str]] = {}
    for old in False, True:
        some = [each for each in versions if (each.superseded or each.pending) == old]
        arms = {repr(each.arm): each.arm for each in some}
        labels = dict(zip(arms, label(list(arms.values())))) | labels
        for version in some:
            task, arm = labels[repr(version.arm)]
            state = {"superseded": version.superseded, "pending": version.pending}
            names = {"task": task, "arm": arm, "arm_index": index.setdefault(arm, len(index))}
            yield from (row | state | names for row in version.rows)


def _order(arm: Described) -> list[tuple[bool, float, str]]:
    config = arm.config
    values = [config["agent.name"], config.get("preset") or ""]
    values += [config[key] for key in sorted(config) if key.startswith("agent.")]
    return list(map(sort_key, values))
