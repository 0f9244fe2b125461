"""Stored runs by arm or by seed, with their scores, progress, dates and compute time."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from rl.config.labels import is_task_key
from rl.errors import InputError
from rl.store import files
from rl.store.catalog import Row


class Order(NamedTuple):
    name: str
    of_run: Callable[[Row], float | None]
    loss: Callable[[float], float]  # less comes first


def _negative(value: float) -> float:
    return -value


# These need no log to be read.
ORDERS = {
    "final_return": Order("final_return", lambda row: row["final_return"], _negative),
    "final_regret": Order("final_regret", lambda row: row["final_regret"], float),
    "date": Order("date", lambda row: row["time"], _negative),
    "seconds": Order("seconds", lambda row: row["seconds"], _negative),
}
_COLUMNS = (
    "study task arm seed version superseded pending verified statuses progress time tags note"
)
COLUMNS = {*_COLUMNS.split(), "path", *ORDERS}


def lines(rows: Sequence[Row], by_seed: bool, order: Order | None, top: int | None) -> list[Row]:
    """Scores are ranked within each task, and an arm with diverged runs comes after the others."""
    if top is not None and top < 1:
        raise InputError("--top must be 1 or more")
    order = order or (ORDERS["final_return"] if top else None)
    groups = defaultdict(list)
    for row in rows:
        key = row["study"], row["task"], row["arm"], row["version"]
        groups[*key, row["seed"] if by_seed else None].append(row)
    found = [_line(group, by_seed, order) for group in groups.values()]
    if order is None:
        return found
    is_score, by_task = order.name not in ("date", "seconds"), defaultdict(list)
    column = "time" if order.name == "date" else order.name
    for line, (first, *_) in zip(found, groups.values()):
        # By its keys, since two studies may use one label for two tasks.
        task = [x for x in first.items() if is_task_key(x[0])] if is_score else []
        by_task[repr(sorted(task))].append(line)

    def rank(line: Row) -> tuple[bool, ...] | tuple[bool, bool, bool, float]:
        value, diverged = line[column], "diverged" in line["statuses"]
        old = line["superseded"] and is_score
        return value is None, old, diverged and is_score, order.loss(value or 0)

    return [line for some in by_task.values() for line in sorted(some, key=rank)[:top]]


def _line(rows: list[Row], by_seed: bool, order: Order | None) -> Row:
    first, finished = rows[0], [row for row in rows if row["status"] == "finished"]
    names = "study", "task", "arm", *["seed"] * by_seed, "version", "superseded", "pending"
    line = {key: first[key] for key in names}
    line["version"] = "imported" if first["imported"] else first["version"]
    line["verified"] = first["counts_as"] != first["version"]
    line["statuses"] = Counter(row["status"] for row in rows)
    going = [_progress(row) for row in rows if row["status"] in ("running", "interrupted")]
    line["progress"] = sum(going) / len(going) if going else None
    shown = [ORDERS["final_return"], ORDERS["final_regret"]]
    for each in shown + ([order] if order and order.name not in ORDERS else []):
        values = [x for x in map(each.of_run, finished) if x is not None]
        line[each.name], line[f"{each.name}_sd"] = spread(values)
    seconds = [row["seconds"] for row in rows if row["seconds"] is not None]
    return line | {
        "time": max(row["time"] for row in rows),
        "seconds": sum(seconds) if seconds else None,
        "tags": list(dict.fromkeys(str(tag) for row in rows for tag in row["tags"])),
        "note": "; ".join(dict.fromkeys(str(row["note"]) for row in rows if row["note"])),
        "path": first["path"] if by_seed else first["path"].rpartition("seed_")[0][:-1],
    }


def spread(values: list[float]) -> tuple[float | None, float | None]:
    if len(values) < 2:
        return values[0] if values else None, None
    mean = values[0] + sum(x - values[0] for x in values) / len(values)
    return mean, math.sqrt(sum((x - mean) * (x - mean) for x in values) / (len(values) - 1))


def _progress(row: Row) -> float:
    point = files.last_point(Path(row["path"]))
    shares = (point.get(x, 0) / row[f"{x}s"] for x in ("step", "episode") if row[f"{x}s"])
    return max(shares, default=0.0)


def compute_seconds(rows: Sequence[Row]) -> float:
    """A run that several studies share counts once."""
    once = {(row["version"], row["seed"], row["time"]): row["seconds"] or 0 for row in rows}
    return sum(once.values())


def duration(seconds: float) -> str:
    for unit, size in ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.3g} s"
