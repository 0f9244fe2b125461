"""One number from one run."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from rl.analysis.load import read_log, seconds_at
from rl.core import Array, Count
from rl.store import extras, files


class Metric(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A reduction of a logged tag, or of `episodes/return` or `episodes/length`."""

    tag: str
    reduce: Literal["mean", "last", "max", "min", "fall", "late", "first_reached"] = "mean"
    last: Count | None = None  # only the last so many values
    offset: float = 0.0
    better: Literal["higher", "lower", "neither"] = "higher"
    by: Literal["budget", "seconds"] = "budget"  # what `first_reached` counts

    @property
    def best_at_zero(self) -> bool:
        return self.tag == "exact/q_bias"

    @property
    def direction(self) -> int:
        """1 if more is better, -1 if less is, and 0 if a comparison cannot say."""
        return 0 if self.best_at_zero else {"higher": 1, "lower": -1, "neither": 0}[self.better]

    def loss(self, value: float) -> float:
        """Less is better, or for a metric that is neither, higher."""
        return abs(value) if self.best_at_zero else value if self.better == "lower" else -value


# In the order of a report's tables. On the maze any route to the goal returns 1, so regret leads.
METRICS = {
    "final_regret": Metric("exact/regret", "last", better="lower"),
    "final_return": Metric("eval/return", "last"),
    "mean_return": Metric("eval/return"),
    "late_train_return": Metric("episodes/return", last=100),
    "train_return": Metric("episodes/return"),
    "final_length": Metric("eval/length", "last", better="neither"),
    "time_to_solve": Metric("eval/return", "first_reached", better="lower"),
    "instability": Metric("eval/return", "fall", better="lower"),
    "mean_regret": Metric("exact/regret", better="lower"),
    "final_q_bias": Metric("exact/q_bias", "last", better="lower"),
    "peak_q_bias": Metric("exact/q_bias", "max", better="lower"),
}
EPISODE_TAGS = "episodes/return", "episodes/length"
EVALUATION = "evaluations/"  # then the name of one that was made after the run
# For imported runs that have a curve of training returns, and nothing else.
CURVE_METRICS = {
    "late_logged_return": Metric("train/return", "late"),
    "mean_logged_return": Metric("train/return"),
}
Piece = tuple[Array, Array, Array]  # values, their steps, and their episodes


def of_evaluations(names: Iterable[str]) -> dict[str, Metric]:
    return {name: Metric(EVALUATION + name, "last") for name in names}


def measure(
    path: str,
    metrics: Mapping[str, Metric],
    threshold: float | None = None,
    axis: str = "step",
    at_step: float = np.inf,
    steps: Mapping[str, Array] | None = None,
    grid: Array | None = None,
) -> dict[str, tuple[float, bool]]:
    """Each metric that the run has, and whether it is censored.

    A run that never reaches the threshold is censored, and counts with its whole budget. `steps`
    gives, by tag, the only points that count. With a `grid` of steps, metrics over training take
    only the latest evaluation by each.
    """
    log, run, found = read_log(path), Path(path), dict[str, tuple[float, bool]]()
    episodes = cache(lambda: _Episodes(run, at_step))
    for name, metric in metrics.items():
        if metric.tag.startswith(EVALUATION):  # of the final agent, so of no earlier step
            later = extras.current_evaluations(run).get(metric.tag.removeprefix(EVALUATION))
            found |= {name: (later.mean + metric.offset, False)} if later and steps is None else {}
            continue
        if metric.tag in EPISODE_TAGS:
            n, pieces = episodes().n, episodes().pieces(metric.tag.removeprefix("episodes/"))
        elif metric.tag in log:
            logged = ~np.isnan(log[metric.tag])
            if metric.tag.startswith("exact/") and steps is None and not logged[-1]:
                continue  # the task stopped following its table
            if steps is not None:
                logged &= np.isin(log["step"], steps[metric.tag])
                logged &= np.isin(steps[metric.tag], log["step"][logged]).all()
            piece = log[metric.tag][logged], log["step"][logged], log["episode"][logged]
            if grid is not None and metric.tag.startswith("eval/") and metric.reduce != "last":
                # A longer run goes on at the same spacing.
                beyond = np.arange(grid[-1], piece[1].max(initial=0) + 1, grid[-1] - grid[-2])
                at = np.unique(piece[1].searchsorted(np.r_[grid, beyond], "right") - 1)
                piece = piece[0][at[at >= 0]], piece[1][at[at >= 0]], piece[2][at[at >= 0]]
            n, pieces = len(piece[0]), iter([piece])
        else:
            continue
        kept = {"late": max(1, n // 10), "last": 1}.get(metric.reduce) or min(n, metric.last or n)
        if n and metric.reduce != "first_reached":
            values = (piece[0] for piece in _without_first(n - kept, pieces))
            found[name] = _reduce(metric.reduce, values, kept, metric.offset), False
        elif n and threshold is not None:
            step, episode, never = _reach(
                _without_first(n - kept, pieces), threshold - metric.offset
            )
            time = step if axis == "step" else episode
            if (
                taken := seconds_at(path, np.array(step)) if metric.by == "seconds" else time
            ) is not None:
                found[name] = float(taken), never
    return found


class _Episodes:
    """Those that had ended by a step. A long run's are read piece by piece, each time."""

    def __init__(self, run: Path, at_step: float) -> None:
        self.run, self.n = run, files.count_episodes(run)
        self.held = list(files.episode_chunks(run, self.n)) if self.n <= files.CHUNK else None
        if at_step < np.inf:
            self.n = sum(int((ends <= at_step).sum()) for _, ends, _ in self.pieces("length"))

    def pieces(self, column: str) -> Iterator[Piece]:
        step, n = 0, self.n
        for start, chunk in self.held or files.episode_chunks(self.run, n):
            chunk = chunk[: n - start]
            if len(ends := step + chunk["length"].cumsum(dtype=int)):
                step = ends[-1]
                yield chunk[column].astype(float), ends, np.arange(start, start + len(ends)) + 1


def _without_first(n: int, pieces: Iterable[Piece]) -> Iterator[Piece]:
    for values, steps, episodes in pieces:
        if n < len(values):
            yield values[max(n, 0) :], steps[max(n, 0) :], episodes[max(n, 0) :]
        n -= len(values)


def _reduce(how: str, pieces: Iterable[Array], n: int, offset: float) -> float:
    if how in ("max", "min"):
        pick = {"max": np.max, "min": np.min}[how]
        return float(pick(list(map(pick, pieces))) + offset)
    total, best = 0.0, -np.inf
    for values in pieces:
        if how == "fall":
            bests = np.maximum(np.maximum.accumulate(values), best)
            total, best = total + (bests - values).sum(), bests[-1]
        else:
            total += (values + offset).sum()
    return float(total / n)


def _reach(pieces: Iterable[Piece], threshold: float) -> tuple[float, float, bool]:
    """The step and the episode, and whether they are only the last."""
    for values, steps, episodes in pieces:
        if (reached := values >= threshold - 1e-9).any():
            return steps[reached.argmax()], episodes[reached.argmax()], False
    return steps[-1], episodes[-1], True
