"""Stored runs as tables."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from rl.core import Array
from rl.errors import InputError
from rl.store import catalog, files
from rl.store.filters import current, distinct, scan, select

type Runs = pd.DataFrame | str | Path
COLUMNS = [
    "run",
    "study",
    "env",
    "task",
    "agent",
    "arm",
    "seed",
    "status",
    "path",
    "seconds",
    "backend",
]


def load_runs(runs: Runs = "runs", *filters: str) -> pd.DataFrame:
    """A row for each run in a folder, or in a table of runs, that passes the filters."""
    if not isinstance(runs, pd.DataFrame):
        return frame(current(scan(runs, filters), runs, filters))
    if "metric" in runs:
        runs = _distinct_scores(runs)
    elif {"arm_id", "counts_as"} <= set(runs) and _may_pool(runs):
        runs = frame(distinct(rows_of(runs)))
    return frame(select(rows_of(runs), filters)) if filters else runs


def _may_pool(runs: pd.DataFrame) -> bool:
    """As after `pd.concat`."""
    labels = list(zip(*(runs[key].tolist() for key in ("study", "task", "arm") if key in runs)))
    versions = set(zip(labels, runs.arm_id.tolist(), runs.counts_as.tolist()))
    return len(set(zip(labels, runs.seed.tolist()))) < len(runs) or len(versions) > len(set(labels))


def _distinct_scores(scores: pd.DataFrame) -> pd.DataFrame:
    key = ["study", "env", "arm", "metric", "seed"]
    if not set(key) <= set(scores) or not scores.duplicated(key).any():
        return scores
    scores = scores.drop_duplicates()
    if len(twice := scores[scores.duplicated(key)]):
        arm, seed = twice.iloc[0][["arm", "seed"]]
        raise InputError(f"{arm} has two different scores for seed {seed}; rename one of the arms")
    return scores


def intact(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs.status != "damaged"] if "status" in runs else runs


def frame(rows: Sequence[catalog.Row]) -> pd.DataFrame:
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=COLUMNS)


def rows_of(runs: pd.DataFrame) -> list[catalog.Row]:
    return runs.astype(object).where(runs.notna(), None).to_dict("records")


def load_scalars(runs: Runs = "runs", *filters: str) -> pd.DataFrame:
    """run, step, episode, tag, value"""
    table = intact(load_runs(runs, *filters))
    names, tags, blocks = [], [], []
    for run, path in zip(table.run, table.path):
        log = read_log(path)
        for tag in sorted(log.keys() - {"step", "episode"}):
            logged = ~np.isnan(log[tag])
            names.append(run)
            tags.append(tag)
            blocks.append(np.array([log[key][logged] for key in ("step", "episode", tag)]))
    sizes = [len(block[0]) for block in blocks]
    step, episode, value = np.concatenate(blocks or [np.zeros((3, 0))], axis=1)
    counts = {"step": step.astype(int), "episode": episode.astype(int)}
    return pd.DataFrame(
        {"run": _repeat(names, sizes), **counts, "tag": _repeat(tags, sizes), "value": value}
    )


def load_episodes(runs: Runs = "runs", *filters: str) -> pd.DataFrame:
    """run, episode (from 1), step (at its end), return, length, truncated"""
    table = intact(load_runs(runs, *filters))
    logs = [files.read_episodes(Path(path)) for path in table.path]
    sizes, none = [len(log) for log in logs], np.zeros(0, int)
    every = np.concatenate([*logs, np.zeros(0, files.EPISODE)])
    return pd.DataFrame(
        {
            "run": _repeat(list(table.run), sizes),
            "episode": np.concatenate([none, *(np.arange(1, n + 1) for n in sizes)]),
            "step": np.concatenate([none, *(log["length"].cumsum(dtype=int) for log in logs)]),
            "return": every["return"],
            "length": every["length"].astype(int),
            "truncated": every["truncated"].astype(bool),
        }
    )


def _repeat(texts: list[str], counts: list[int]) -> pd.Index:
    return pd.Index(texts, dtype=str).repeat(counts)


def read_log(path: str) -> dict[str, Array]:
    """A run's scalars by tag, NaN where a point lacks the tag. Do not change the arrays."""
    try:
        return _read_log(path, os.stat(f"{path}/{files.SCALARS}").st_mtime_ns)  # noqa: PTH116
    except FileNotFoundError:  # it failed before its first point
        return _read_log(path, 0)


@lru_cache(maxsize=100_000)  # each table and figure of a report reads them again
def _read_log(path: str, _modified: int) -> dict[str, Array]:
    points = files.read_points(Path(path))
    log = {tag: np.full(len(points), np.nan) for tag in {"step", "episode"}.union(*points)}
    alike = defaultdict(list)  # most points have the same tags, and so make one table
    for i, tags in enumerate(map(tuple, points)):
        alike[tags].append(i)
    for tags, rows in alike.items():
        values = chain.from_iterable([points[i].values() for i in rows])
        table, at = np.fromiter(values, float).reshape(len(rows), -1), np.array(rows)
        for tag, column in zip(tags, table.T):
            log[tag][at] = column
    return log


def seconds_at(path: str, steps: Array) -> Array | None:
    """The compute time that training took to reach these steps, if the run has kept it."""
    pace = files.readable_record(Path(path)).get("pace")
    return np.interp(steps, pace["step"], pace["seconds"]) if pace else None


def budget_axis(runs: pd.DataFrame) -> str:
    """What these runs' budgets count: episodes only if none of them counts steps."""
    return "episode" if runs["steps"].isna().all() else "step"


def config_keys(runs: pd.DataFrame) -> list[str]:
    """The columns in which one task's arms can differ."""
    own = ("steps", "episodes", "preset", "time_limit", "env.gamma", "env.features")
    return [key for key in runs if key.startswith("agent.") or key in own]


def one_task(runs: pd.DataFrame) -> pd.DataFrame:
    tasks = dict.fromkeys(zip(runs.study.tolist(), runs.task.tolist()))
    if len(tasks) != 1:
        names = ", ".join(f"{study}/{task}" for study, task in tasks) or "none"
        raise InputError(f"give the runs of one study and task; these have {names}")
    return runs
