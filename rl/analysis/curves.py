"""An arm's finished runs on one shared axis, ready to be averaged."""

from pathlib import Path

import numpy as np
import pandas as pd

from rl.analysis.load import read_log, seconds_at
from rl.core import Array
from rl.store import files

MAX_POINTS = 1000


def logged(runs: pd.DataFrame, tag: str, axis: str) -> tuple[Array, Array]:
    """x, and a row of values for each run, over the range that every run covers."""
    curves = []
    for path in runs.path[runs.status == "finished"]:
        if tag in (log := read_log(path)):
            known = ~np.isnan(log[tag])
            x = seconds_at(path, log["step"]) if axis == "seconds" else log[axis]
            curves += [] if x is None else [(x[known], log[tag][known])]
    if not curves:
        return np.zeros(0), np.zeros((0, 0))
    first = curves[0][0]
    if all(np.array_equal(x, first) for x, _ in curves):
        return first, np.array([y for _, y in curves])
    start, stop = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    grid = np.unique(np.concatenate([x[(x >= start) & (x <= stop)] for x, _ in curves]))
    if len(grid) > 2 * len(first):  # the runs have no grid in common
        grid = np.linspace(start, stop, len(first))
        grid = grid if axis == "seconds" else np.unique(grid.round())
    return grid, np.array([np.interp(grid, x, y) for x, y in curves])


def episodic(runs: pd.DataFrame, column: str) -> tuple[Array, Array]:
    """Likewise from every episode, up to the shortest run's last; long runs in equal bins."""
    paths = [Path(path) for path in runs.path[runs.status == "finished"]]
    if not (n := min(map(files.count_episodes, paths), default=0)):
        return np.zeros(0), np.zeros((0, 0))
    edges = np.linspace(0, n, min(n, MAX_POINTS) + 1).astype(int)
    sums = np.zeros((len(paths), len(edges) - 1))
    for row, path in zip(sums, paths):
        for start, chunk in files.episode_chunks(path, n):
            first = edges.searchsorted(start, "right") - 1
            stop = edges.searchsorted(start + len(chunk))
            cuts = (edges[first:stop] - start).clip(0)
            row[first:stop] += np.add.reduceat(chunk[column].astype(float), cuts)
    return edges[1:], sums / np.diff(edges)


def fitting_window(points: int) -> int:
    """About a thirtieth of a curve, as a round number. A short one is left as it is."""
    return max([1, *(n for n in (2, 5, 10, 20) if n <= points / 30)])


def smoothed(values: Array, window: int) -> Array:
    """A trailing mean within each run, so that the interval still comes from whole runs."""
    if window <= 1:
        return values
    return pd.DataFrame(values.T).rolling(window, min_periods=1).mean().to_numpy().T
