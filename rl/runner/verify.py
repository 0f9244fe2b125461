"""Carries stored runs across a change that today's code shows to be harmless."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from rl.config.choice import Choice
from rl.config.labels import made_from
from rl.config.tree import Config
from rl.errors import InputError, RunError
from rl.origin import sources
from rl.origin.script import Script, recall
from rl.planning import identity
from rl.planning.arm import Arm, Entry
from rl.planning.plan import Trace, fitting_version, make_entry, outdated
from rl.planning.prepare import Preparer
from rl.runner.sweep import run_here
from rl.store import files, filters
from rl.store.arms import SCRIPT, Folder, Study
from rl.store.catalog import Row

NEVER_SAVE = 1e30


@dataclass
class Check:
    """Of one stored version of an arm."""

    row: Row  # the run that is trained again
    runs: int
    study: Study
    folder: Folder
    entry: Entry | None = None
    result: str = ""  # current, verified, differs or skipped
    detail: str = ""

    def summary(self) -> Row:
        names = {key: self.row[key] for key in ("study", "task", "arm", "version")}
        return names | {"runs": self.runs, "result": self.result, "detail": self.detail}


class _Recalling(Preparer):
    """Takes from the stored run whatever the working folder no longer has."""

    def __init__(self, run: Path, record: files.Record) -> None:
        folders, recorded = files.config_dirs(record), list(map(Path, record["import_paths"]))
        sources.search([*sources.homes(folders), *recorded])
        super().__init__([*folders, *recorded, sources.shipped("conf")])
        self.stored_inputs = files.read_json(run / files.INPUTS, dict[str, str])
        self.stored_script = recall(run.parent / SCRIPT, record["libraries"]["python"])
        self.recalled = False

    def inputs(self, config: Config) -> dict[str, str]:
        try:
            return super().inputs(config)
        except InputError:
            self.recalled = True
            return self.stored_inputs

    def script(self, config: Config) -> Script:
        try:
            return super().script(config)
        except InputError, AttributeError:
            self.recalled = True
            return self.stored_script


def verify(root: str | Path, words: Sequence[str]) -> list[Check]:
    sources.forget_edited()
    checks = list(_candidates(filters.select(filters.scan(root, words), words)))
    if not checks:
        raise InputError("no finished runs match")
    trace = cache(sources.trace)
    with tempfile.TemporaryDirectory() as scratch:
        for i, check in enumerate(checks):
            if not check.result:
                _prepare(check, Path(scratch, str(i)), trace)
        waiting = [(check, check.entry.arm) for check in checks if check.entry and not check.result]
        if waiting:
            run_here([(arm, [check.row["seed"]]) for check, arm in waiting], None, NEVER_SAVE)
        for check, arm in waiting:
            differs = _difference(Path(check.row["path"]), arm.path(check.row["seed"]))
            check.result, check.detail = (
                ("differs", differs) if differs else ("verified", check.detail)
            )
    try:
        for check in checks:
            if check.entry and check.result in ("verified", "current"):
                _carry(check, check.entry.arm)
    except OSError as error:
        raise RunError.unwritable(error) from error
    return checks


def _candidates(rows: Sequence[Row]) -> Iterator[Check]:
    by_folder, study_at = defaultdict(list), cache(Study)
    for row in rows:
        if row["status"] == "finished" and not (row["copy"] or row["imported"]):
            by_folder[Path(row["path"]).parent].append(row)
    for path, runs in by_folder.items():
        study = study_at(path.parent)
        folders = study.folders[runs[0]["arm_id"]]
        if folder := next((each for each in folders if each.path == path), None):
            check = Check(runs[0], len(runs), study, folder)
            shown = [x for x in folders if not x.notes.superseded and x.has_result()]
            if folder.notes.superseded and _settings(folder) not in map(_settings, shown):
                check.result, check.detail = "skipped", "the arm no longer has these settings"
            elif runs[0].get("task.repeatable") is False:
                check.result, check.detail = "skipped", "its task is not repeatable"
            yield check


def _choice(record: files.Record, out: str = "") -> Choice:
    config = dict(record["config"])
    seeds, fitted, by_seed = [config.pop("seed")], record.get("fitted", []), record.get("by_seed")
    return Choice(config, seeds, {"out": out}, {}, {}, fitted, {}, by_seed or {})


def _settings(folder: Folder) -> Config:
    choice = _choice(folder.sample)
    flat = identity.template(choice) if choice.by_seed else identity.stored(choice.config)
    try:
        return identity.essence(flat, choice.config)
    except InputError:  # its code is gone
        return flat


def _prepare(check: Check, scratch: Path, trace: Trace) -> None:
    run = Path(check.row["path"])
    record = files.read_record(run)
    # An arm whose config depends on the seed has files to compare for each.
    others = check.folder.records() if "by_seed" in record else ()
    try:
        preparer, records = _Recalling(run, record), [record, *(x for x in others if x != record)]
        choices = [_choice(each, str(run.parents[2])) for each in records]
        preparer.finder.own.add(check.study.name)
        entry = make_entry(check.row["arm_id"], choices, preparer, trace)
    except InputError as error:
        check.result, check.detail = "skipped", str(error)
        return
    if preparer.recalled and check.folder.notes.superseded:
        check.result, check.detail = "skipped", "today's script or map is not at hand"
        return
    if edited := outdated(check.folder, entry):  # which one seed cannot speak for
        check.result, check.detail = "differs", "; ".join(edited)
        return
    arm = entry.arm
    arm.version = fitting_version(entry, check.study.folders[arm.key])
    check.entry, arm.folder = entry, scratch
    check.detail = "; ".join(identity.changes(record, arm.record(check.row["seed"]), arm.code))
    if check.folder.counts_as(arm.version):
        check.result, check.detail = "current", ""


def _difference(stored: Path, new: Path) -> str | None:
    """A later release may log and keep more, but all that was stored must come again."""
    record = files.read_record(new)
    if record["status"] != "finished":
        return f"the run {record['status']}: {record['error']}"
    if files.read_bytes(stored / files.EPISODES) != files.read_bytes(new / files.EPISODES):
        return "the episodes differ"
    before, after = files.read_points(stored), files.read_points(new)
    if [point["step"] for point in before] != [point["step"] for point in after]:
        return "it logs at other steps"
    for old, point in zip(before, after):
        if tags := [tag for tag in old if old[tag] != point.get(tag)]:
            return f"{tags[0]} differs at step {old['step']:,.0f}"
    if (stored / files.AGENT).exists():
        if not (new / files.AGENT).exists():
            return "it keeps no agent"
        with np.load(stored / files.AGENT) as kept, np.load(new / files.AGENT) as made:
            for name in set(kept) - {"tree"}:
                if name not in made or kept[name].tobytes() != made[name].tobytes():
                    return f"the agent's {name} differs"
    return None


def _carry(check: Check, arm: Arm) -> None:
    if not check.folder.counts_as(arm.version):
        notes, inputs = check.folder.notes, {arm.version: made_from(arm.record(check.row["seed"]))}
        check.folder.annotate(verified=[*notes.verified, arm.version], inputs=notes.inputs | inputs)
    check.study.ask_for(arm.key, arm.version)
    check.study.supersede(arm.key, arm.version)
