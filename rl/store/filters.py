"""Which stored runs a command means."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from rl.config.tree import spell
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


def scan(root: str | Path, filters: Sequence[str]) -> list[Row]:
    """Every run, with the files checked of those that the filters may select."""
    others = [word for word in filters if word.partition("=")[0] not in ("status", "error")]
    return catalog.scan(root, lambda rows: select(rows, others))


def current(rows: Sequence[Row], root: str | Path, filters: Sequence[str]) -> list[Row]:
    """The runs that count, of those that `scan` found below `root`."""
    keys, root = {word.partition("=")[0] for word in filters}, Path(root).expanduser().absolute()
    hidden = [kind for kind, askers in _HIDDEN.items() if not keys & askers]
    if all(root in (path := Path(row["path"]), path.parent) for row in rows):
        hidden = []  # a version's own folder was named
    return distinct([row for row in select(rows, filters) if not any(map(row.get, hidden))])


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
    known = {"plan"}.union(*rows)
    chosen, words = list(rows), list(filters)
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
        else:
            wanted = _spellings(text)
            chosen = [row for row in chosen if key in row and spell(row[key]) in wanted]
    return chosen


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
