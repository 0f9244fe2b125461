"""Every stored run as a row."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

from rl.config.labels import Described, described, label, made_from
from rl.config.tree import Config, flatten, sort_key
from rl.errors import InputError, warn
from rl.store import damage, extras, files
from rl.store.arms import Notes, belongs, read_notes
from rl.store.names import from_stored

Row = dict[str, Any]
Runs = dict[str, files.Record]  # by path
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


def scan(
    root: str | Path, checked: Callable[[list[Row]], list[Row]] = list, quick: bool = False
) -> list[Row]:
    """All runs below a folder, superseded ones too, in the order of study, task, arm and seed.

    Only the rows that `checked` picks have their files checked, and only by size if it is to be
    `quick`. The others' `status` is a claim.
    """
    root = Path(root).expanduser().absolute()
    if not root.is_dir():
        advice = "train something first, name the folder of runs, or pick a study with study=NAME"
        raise InputError(f"there is no folder {root}; {advice}")
    records, by_folder = dict(_walk(str(root))), defaultdict[str, Runs](dict)
    for run, record in records.items():
        by_folder[run.rpartition(os.sep)[0]][run] = record
    studies = defaultdict[Path, dict[Path, Runs]](dict)
    for name, runs in by_folder.items():
        if any(runs.values()):
            studies[(folder := Path(name)).parent][folder] = runs
    rows, repeats = list[Row](), Counter(path.name for path in studies)
    for path, folders in studies.items():
        # Studies of one name in different places stay apart.
        apart = repeats[path.name] > 1
        name = "-".join(path.relative_to(root.parent).parts) if apart else path.name
        rows += _labelled(_versions(folders), name)
    for row in checked(rows):
        record = records[row["path"]]
        if record and not (quick and damage.has_its_sizes(row["path"], record)):
            row["status"], row["error"] = damage.state(Path(row["path"]), record)
    return sorted(rows, key=itemgetter("study", "task", "arm_index", "seed"))


def _walk(folder: str) -> Iterator[tuple[str, files.Record]]:
    """A run whose record cannot be read comes with an empty one."""
    try:
        if record := files.stored_record(folder):
            yield folder, record
            return
    except files.Unreadable as error:
        warn(f"{error}, so it is left out")
        yield folder, {}
    try:
        found = sorted(x.path for x in os.scandir(folder) if x.is_dir() and x.name[0] != ".")
    except OSError as error:
        warn(f"{folder} is left out: {error.strerror}")
        return
    for path in found:
        yield from _walk(path)


def _versions(folders: dict[Path, Runs]) -> list[_Version]:
    versions: dict[tuple[str, str], _Version] = {}
    originals: dict[tuple[str, str], Path] = {}
    for folder in sorted(folders, key=lambda path: len(path.name)):  # a copy's name is longer
        runs, notes = folders[folder], read_notes(folder)
        records = [record for record in runs.values() if record]
        sample = next((x for x in records if belongs(x, folder.name)), records[0])
        original = originals.setdefault((sample["arm"], sample["version"]), folder)
        if original != folder:
            warn(f"{folder} is a copy of {original.name}; each seed counts once")
            notes = read_notes(original)
        arm, flat, config = None, {}, None
        for run in sorted(runs, key=len):
            name = run.rpartition(os.sep)[2]
            if not (record := runs[run] or _stand_in(name, sample)):
                continue
            if config != (config := record["config"] | {"seed": 0}):  # most runs share theirs
                flat = flatten(from_stored(config))
                inputs = notes.inputs.get(notes.counts_as or "") or made_from(record)
                arm = described(flat, inputs, record.get("by_seed", {}))
                arm = arm._replace(name=notes.name, key=notes.key or record["arm"])
            assert arm
            row = _row(run, record, flat, notes)
            moved = name != f"seed_{row['seed']}" or record["arm"] != sample["arm"]
            row["copy"] = original is not folder or moved
            if not (version := versions.get((arm.key, row["counts_as"]))):
                version = versions[arm.key, row["counts_as"]] = _Version(arm, notes)
            if not notes.counts_as and record["arm"] == sample["arm"]:
                version.arm, version.notes = arm, notes  # today's settings and files name it
            version.rows.append(row)
            version.superseded &= notes.superseded
            version.asked = max(version.asked, notes.asked, row["time"])
    _settle(list(versions.values()))
    return list(versions.values())


def _stand_in(name: str, sample: files.Record) -> files.Record:
    """For a run whose record cannot be read."""
    if not (named := _SEED.fullmatch(name)):
        return {}
    lost = {"status": "damaged", "error": f"{files.RECORD} cannot be read", "seconds": None}
    return sample | lost | {"config": sample["config"] | {"seed": int(named[1])}, "final": {}}


def _row(run: str, record: files.Record, config: Config, notes: Notes) -> Row:
    added = extras.read(run)
    final = record.get("final", {}) if record["status"] == "finished" else {}
    row = {
        "run": "/".join(run.rsplit(os.sep, 3)[-3:]),
        "study": "",
        "env": config["env.name"],
        "task": "",
        "agent": config["agent.name"],
        "arm": "",
        "seed": record["config"]["seed"],
        "status": record["status"],
        "path": run,
        "arm_id": notes.key or record["arm"],
        "version": record["version"],
        "counts_as": notes.counts_as or record["version"],
        "tuning": record.get("tuning", False),
        "imported": "imported" in record,
        "error": record.get("error"),
        "time": record["time"],
        "seconds": record.get("seconds"),
        "backend": record.get("backend"),
        "command": record.get("command"),
        "final_return": final.get("eval/return"),
        "final_regret": final.get("exact/regret"),
        "note": added.note or config.get("note") or "",
        "tags": added.tags or config.get("tags") or [],
        "evaluations": [k for k, x in added.evaluations.items() if x.of_run == record["time"]],
    }
    facts = {f"task.{name}": value for name, value in record.get("task", {}).items()}
    return {**row, **config, **facts, **row}  # the user's own keys must not overwrite these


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


def _labelled(versions: list[_Version], study: str) -> Iterator[Row]:
    versions.sort(key=lambda each: (each.notes.order, _order(each.arm)))
    index: dict[str, int] = {}  # an arm has one place in its study, whatever the task
    labels: dict[str, tuple[str, str]] = {}
    any_old = any(each.superseded or each.pending for each in versions)
    for old in False, True:
        some = [each for each in versions if (each.superseded or each.pending) == old]
        marks = [repr(x.arm) if any_old else x.arm.key for x in some]  # a repr is slow
        arms = {mark: each.arm for mark, each in zip(marks, some)}
        labels = dict(zip(arms, label(list(arms.values())))) | labels
        for mark, version in zip(marks, some):
            task, arm = labels[mark]
            state = {"superseded": version.superseded, "pending": version.pending}
            names = {"task": task, "arm": arm, "arm_index": index.setdefault(arm, len(index))}
            for row in version.rows:
                row.update(state, **names, study=study)
                yield row


def _order(arm: Described) -> list[tuple[bool, float, str]]:
    config = arm.config
    values = [config["agent.name"], config.get("preset") or ""]
    values += [config[key] for key in sorted(config) if key.startswith("agent.")]
    return list(map(sort_key, values))
