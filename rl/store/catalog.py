"""Every stored run as a row, and filters over the rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rl.config.labels import Described, label
from rl.config.tree import flatten, sort_key, spell
from rl.errors import InputError, unknown
from rl.store import files
from rl.store.arms import NOTES, PLANS, find_runs

Row = dict[str, Any]


def scan(root: str | Path) -> list[Row]:
    """All runs below a folder, superseded ones too, in the order of study, task, arm and seed."""
    root = Path(root).expanduser().absolute()
    if not root.is_dir():
        raise InputError(f"there is no folder {root}; train something first, or name the folder")
    notes = cache(lambda folder: files.read_json(folder / NOTES))
    studies: dict[Path, dict[Path, list[Row]]] = defaultdict(lambda: defaultdict(list))
    arms: dict[Path, Described] = {}
    for run in find_runs(root):
        record, folder = files.read_record(run), run.parent
        config = flatten(record["config"])
        seed = config.pop("seed")
        arms[folder] = Described(config, record["inputs"], notes(folder).get("name"), record["arm"])
        row = {
            "run": "/".join(run.parts[-3:]),
            "study": folder.parent.name,
            "env": config["env.name"],
            "task": "",
            "agent": config["agent.name"],
            "arm": "",
            "seed": seed,
            "status": files.status(run, record),
            "path": str(run),
            "arm_id": record["arm"],
            "version": record["version"],
            "superseded": notes(folder).get("superseded", False),
            "tuning": record.get("tuning", False),
            "error": record.get("error"),
            "time": record["time"],
        }
        facts = {f"task.{name}": value for name, value in record.get("task", {}).items()}
        studies[folder.parent][folder].append(row | config | facts)

    rows = []
    repeats = Counter(path.name for path in studies)
    for path, study in studies.items():
        # Studies of one name in different places stay apart.
        name = (
            "-".join(path.relative_to(root.parent).parts) if repeats[path.name] > 1 else path.name
        )
        folders = sorted(study, key=lambda f: (notes(f).get("order", 1e9), _order(arms[f])))
        index: dict[str, int] = {}  # an arm has one place in its study, whatever the task
        for old in False, True:
            some = [folder for folder in folders if study[folder][0]["superseded"] == old]
            for folder, (task, arm) in zip(some, label([arms[folder] for folder in some])):
                names = {
                    "study": name,
                    "task": task,
                    "arm": arm,
                    "arm_index": index.setdefault(arm, len(index)),
                }
                rows += [row | names for row in study[folder]]
    return sorted(rows, key=lambda row: (row["study"], row["task"], row["arm_index"], row["seed"]))


def _order(arm: Described) -> list[tuple[bool, float, str]]:
    config = arm.config
    values = [config["agent.name"], config["preset"] or ""]
    values += [config[key] for key in sorted(config) if key.startswith("agent.")]
    return list(map(sort_key, values))


def current(rows: Sequence[Row], filters: Sequence[str]) -> list[Row]:
    """The rows that pass, less superseded and tuning runs unless a filter asks for those."""
    keys = {word.partition("=")[0] for word in filters}
    hidden = {"superseded", "tuning"} - keys - ({"tuning"} if "study" in keys else set())
    if len({Path(row["path"]).parent for row in rows}) == 1 and rows[0]["superseded"]:
        hidden = set()  # its own folder was named
    return [row for row in select(rows, filters) if not any(row[key] for key in hidden)]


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
            chosen = [row for row in chosen if row["seed"] in _planned(row, text)]
        else:
            wanted = _spellings(text)
            chosen = [row for row in chosen if key in row and spell(row[key]) in wanted]
    _plan.cache_clear()
    return chosen


def _spellings(text: str) -> set[str]:
    from rl.config.compose import parse

    try:
        return {text, *map(spell, parse(f"key={text}").values)}
    except InputError:  # a label such as `dqn replay=false` is outside the grammar
        return {text}


def _planned(row: Row, name: str) -> set[int]:
    return _plan(Path(row["path"]).parents[1] / PLANS / f"{name}.json").get(row["arm_id"], set())


@cache
def _plan(path: Path) -> dict[str, set[int]]:
    return {arm: set(seeds) for arm, seeds in files.read_json(path).items()}
