"""Finds the runs in the folders and files that a command names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rl.errors import InputError, unknown
from rl.importing import sb3, sheet, tensorboard, tidy
from rl.importing.log import Log, add_series, check_tags
from rl.origin import reads
from rl.origin.sources import digest

_SEED = re.compile(r"(?:^|[\W_])seed[-_= ]?(\d{1,18})(?!\d)|__(\d{1,18})__\d{9,}$", re.IGNORECASE)
_HELD_OUT = re.compile(r"(?<![a-z])(eval|test)", re.IGNORECASE)


def read(paths: Sequence[Path], tags: Mapping[str, str]) -> list[Log]:
    check_tags(tags)
    logs, seen, exports = [], set[str](), defaultdict(list)
    for path in dict.fromkeys(path.resolve() for path in paths):
        if path.is_dir():
            logs.append(_run(path, sorted(filter(Path.is_file, path.rglob("[!.]*"))), tags, seen))
        elif _kind(path) != "export":
            logs.append(_run(path.parent, [path], tags, seen))
            logs[-1].source = str(path)
        elif table := sheet.read(path, tidy.NEEDED):
            logs += tidy.logs(table, tags, seen)
        elif sheet.read(path, tensorboard.EXPORT):
            exports[path.with_name(tensorboard.exported_names(path)[0] or "run")].append(path)
        else:
            raise InputError(f"{path} needs the columns agent, task, seed, step and value")
    logs += [_run(place, files, tags, seen) for place, files in exports.items()]
    for tag in tags.keys() - seen:
        raise unknown("tag in these logs,", tag, seen)
    for log in logs:
        if not log.holds:
            tag, *others = sorted(log.series, key=lambda x: not re.search("rew|ret", x)) or [""]
            if not tag:
                raise InputError(f"{log.source} holds no episode and no evaluation")
            raise InputError(
                f"{log.source}: say which tag holds returns, as in --tag {tag}=eval/return for "
                f"greedy evaluations or --tag {tag}=train/return for training"
                + f". Its other tags: {', '.join(others[:12])}"
                * bool(others)
            )
    if not logs:
        raise InputError(f"{paths[0]} has no rows")
    return logs


def _kind(path: Path) -> str | None:
    name = path.name.lower()
    if name.endswith("monitor.csv"):
        return "monitor"
    if "tfevents" in name:
        return "events"
    return "evaluations" if name.endswith("evaluations.npz") else "export"


def _run(folder: Path, paths: Iterable[Path], tags: Mapping[str, str], seen: set[str]) -> Log:
    by_kind = defaultdict(list)
    for path in paths:
        by_kind[_kind(path)].append(path)
    named = _SEED.search(folder.name) or _SEED.search(folder.parent.name)
    log = Log(str(folder), seed=int(named[1] or named[2]) if named else None)
    # An evaluation's env may have a monitor too, whose episodes are not training's.
    training = [x for x in by_kind["monitor"] if not _HELD_OUT.search(str(x.relative_to(folder)))]
    if training:
        sb3.add_monitors(log, _together(folder, training))
    if by_kind["evaluations"]:
        sb3.add_evaluations(log, _together(folder, by_kind["evaluations"])[0])
    found = tensorboard.read_events(_together(folder, by_kind["events"]))
    own, runs, names = dict(tags), set(), set()
    used = [*training, *by_kind["evaluations"], *by_kind["events"]]
    for path in by_kind["export"]:
        if _is_export(path) and (table := sheet.read(path, tensorboard.EXPORT)):
            tag, series, ours = tensorboard.read_export(table, tags)
            names.add(tensorboard.exported_names(path)[0] if "tag-" in path.stem else None)
            if tag in runs or len(names - {None}) > 1:
                raise _several(folder)
            runs.add(tag)
            used.append(path)
            seen.add("value")
            if tag not in found:
                found[tag] = series
                own |= {tag: ours} if ours else {}
    if not (found or training or by_kind["evaluations"]):
        raise InputError(
            f"{folder} holds no monitor file, evaluations.npz, event file or TensorBoard export"
        )
    log.files = digest(" ".join(sorted(map(reads.digest, used))))
    seen.update(found)
    add_series(log, found, own)
    return log


def _is_export(path: Path) -> bool:
    """A run's folder may hold other CSV files, which are none of our business."""
    if path.suffix.lower() != ".csv":
        return False
    with path.open("rb") as file:
        return b"wall time" in file.read(4096).lower()


def _together(folder: Path, paths: list[Path]) -> list[Path]:
    """Logs of one kind in several folders are several runs."""
    if len({path.parent for path in paths}) > 1:
        raise _several(folder)
    return paths


def _several(folder: Path) -> InputError:
    return InputError(f"{folder} holds the logs of several runs; list each one, as in {folder}/*")
