"""Which stored runs a command means."""

import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from rl.config.tree import spell, split_tags
from rl.errors import InputError, unknown
from rl.store import catalog, files
from rl.store.arms import PLANS
from rl.store.catalog import Row

# Runs that pass only if a filter has one of these keys.
_HIDDEN = {
    "superseded": {"superseded", "version"},
    "pending": {"pending", "version", "status"},
    "tuning": {"tuning", "study"},
}


def folder_and_filters(words: Sequence[str], default: str = "runs") -> tuple[str, list[str]]:
    """`[RUNS] [FILTER...]`. The folder may also be given as out=RUNS, as when training."""
    if {"", "out="} & set(map(str.strip, words)):  # as from a shell variable that is not set
        raise InputError("an empty word names no folder; write . for the working folder")
    folders = [
        word for word in words if "=" not in word or word.startswith("out=") or Path(word).is_dir()
    ]
    if len(folders) > 1:
        raise InputError(
            f"give one folder of runs, and filters as key=value; got {' '.join(folders)}"
        )
    folder = folders[0].removeprefix("out=") if folders else default
    return folder, [word for word in words if word not in folders]


def scan(root: str | Path, filters: Sequence[str], quick: bool = False) -> list[Row]:
    """Every run, with the files checked of those that the filters may select."""
    others = [word for word in filters if word.partition("=")[0] not in ("status", "error")]
    return catalog.scan(root, lambda rows: select(rows, others), quick and others == list(filters))


def current(rows: Sequence[Row], root: str | Path, filters: Sequence[str]) -> list[Row]:
    """The runs that count, of those that `scan` found below `root`."""
    keys, root = {word.partition("=")[0] for word in filters}, Path(root).expanduser().absolute()
    hidden = [kind for kind, askers in _HIDDEN.items() if not keys & askers]
    if all(str(root) in (row["path"], row["path"].rpartition(os.sep)[0]) for row in rows):
        hidden = []  # a version's own folder was named
    return distinct([row for row in select(rows, filters) if not any(map(row.get, hidden))])


def finished(rows: Sequence[Row], root: str | Path, filters: Sequence[str]) -> list[Row]:
    """Those of `current` that have an agent to play."""
    if found := [row for row in current(rows, root, filters) if row["status"] == "finished"]:
        return found
    raise InputError(f"no finished run matches {' '.join(filters)}".strip())


def listed(root: str | Path, filters: Sequence[str]) -> list[Row]:
    """Those that pass, with older versions and tuning runs too."""
    rows = [row for row in select(scan(root, filters, quick=True), filters) if not row["copy"]]
    if not rows:
        raise InputError("no runs match")
    return rows


def named(text: str, root: str) -> list[Row]:
    """The runs that one word means: a folder, or filters with spaces between them."""
    try:
        words = [text] if Path(text).expanduser().is_dir() else shlex.split(text)
    except ValueError as error:
        raise InputError(f"{text}: {error}") from None
    folder, words = folder_and_filters(words, root)
    return current(scan(folder, words), folder, words)


def require_one_arm(rows: Sequence[Row], what: str) -> None:
    arms = sorted({f"{row['study']}, {row['task']}, {row['arm']}" for row in rows})
    if len(arms) != 1:
        found = f"several arms ({'; '.join(arms[:4])}); add a filter" if arms else "no run"
        raise InputError(f"{what} matches {found}")


def distinct(rows: Sequence[Row]) -> list[Row]:
    """A seed counts once, and runs that must not be pooled get different labels."""
    seeds: dict[tuple[object, ...], Row] = {}
    for row in rows:
        key = tuple(map(row.get, ("study", "task", "arm", "arm_id", "counts_as", "seed")))
        seeds[key] = min(seeds.get(key, row), row, key=_rank)
    versions = defaultdict(set)
    for study, task, arm, arm_id, version, _ in seeds:
        versions[study, task, arm].add((arm_id, version))
    kept = []
    for (study, task, arm, arm_id, version, _), row in seeds.items():
        if len(pooled := versions[study, task, arm]) > 1:
            shared = sum(version == other for _, other in pooled) > 1
            row = row | {"arm": f"{arm} @{arm_id if shared else version}"}
        kept.append(row)
    return kept


def _rank(row: Row) -> tuple[bool, bool]:
    return row["status"] not in files.DONE, bool(row.get("copy"))


def select(rows: Sequence[Row], filters: Sequence[str]) -> list[Row]:
    """A filter is written like an override. A run without its key does not pass."""
    chosen, words = list(rows), list(filters)
    known = {"plan", "init_from"}.union(*rows if words else ())
    for word in words:
        key, equals, text = word.partition("=")
        if not equals:
            raise InputError(f"'{word}' is neither a folder nor a filter such as agent=dqn")
        if f"{key}.start" in known:  # a constant schedule
            words += [f"{key}.start={text}", f"{key}.end={text}"]
        elif rows and key not in known:
            raise unknown("filter key", key, known)
        elif key == "plan":
            chosen = _planned(chosen, text)
        elif key == "note" and not text:
            raise InputError("note= names no note")
        elif key == "tags":
            chosen = _tagged(chosen, text)
        else:
            wanted = _spellings(text)
            chosen = [row for row in chosen if key in row and spell(row[key]) in wanted]
    return chosen


def _tagged(rows: Sequence[Row], text: str) -> list[Row]:
    """`a,b` asks for either tag, and `[a,b]` for both."""
    wanted = set(split_tags(text))
    if not (wanted or text == "[]"):  # as from a shell variable that is not set
        raise InputError("tags= names no tag; write 'tags=[]' for the runs that have none")
    if not wanted:
        return [row for row in rows if not row["tags"]]
    enough = len(wanted) if text.startswith("[") else 1
    return [row for row in rows if len(wanted & set(map(spell, row["tags"]))) >= enough]


def _spellings(text: str) -> set[str]:
    from rl.config.words import parse

    try:
        return {text, *map(spell, parse(f"key={text}").values)}
    except InputError:  # a label such as `dqn replay=false` is outside the grammar
        return {text}


def _planned(rows: Sequence[Row], name: str) -> list[Row]:
    @cache
    def plan(study: Path) -> dict[str, set[int]]:
        return files.read_json(study / PLANS / f"{name}.json", dict[str, set[int]])

    @cache
    def seeds(folder: Path, arm_id: str) -> set[int]:
        first_id = folder.name.split("-")[-2:][0]  # a later release may write the key otherwise
        return plan(folder.parent).get(arm_id) or plan(folder.parent).get(first_id, set())

    return [row for row in rows if row["seed"] in seeds(Path(row["path"]).parent, row["arm_id"])]
