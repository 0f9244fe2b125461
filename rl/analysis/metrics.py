"""One number from one run."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from rl.analysis.load import read_log, seconds_at
from rl.core import Array
from rl.store import extras, files


class Metric(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A reduction of a logged tag, or of `episodes/return` or `episodes/length`."""

    tag: str
    reduce: Literal["mean", "last", "max", "min", "fall", "late", "first_reached"] = "mean"
    last: int | None = None  # only the last so many values
    offset: float = 0.0
    better: Literal["higher", "lower", "neither"] = "higher"
    by: Literal["budget", "seconds"] = "budget"  # what `first_reached` counts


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
_REDUCE = {
    "mean": np.mean,
    "last": lambda values: values[-1],
    "late": lambda values: np.mean(values[-max(1, len(values) // 10) :]),
    "max": np.max,
    "min": np.min,
    "fall": lambda values: np.mean(np.maximum.accumulate(values) - values),
}


def of_evaluations(names: Iterable[str]) -> dict[str, Metric]:
    return {name: Metric(EVALUATION + name, "last") for name in names}


def measure(
    path: str,
    metrics: Mapping[str, Metric],
    threshold: float | None = None,
    axis: str = "step",
    at_step: float = np.inf,
    steps: Mapping[str, Array] | None = None,
) -> dict[str, tuple[float, bool]]:
    """Each metric that the run has, and whether it is censored.

    A run that never reaches the threshold is censored, and counts with its whole budget. `steps`
    gives, by tag, the only points that count.
    """
    log = read_log(path)
    if any(metric.tag in EPISODE_TAGS for metric in metrics.values()):
        episodes = files.read_episodes(Path(path))
        ends = episodes["length"].cumsum()
        n = ends.searchsorted(at_step, "right")
    found: dict[str, tuple[float, bool]] = {}
    for name, metric in metrics.items():
        if metric.tag.startswith(EVALUATION):  # of the final agent, so of no earlier step
            later = extras.current_evaluations(Path(path)).get(metric.tag.removeprefix(EVALUATION))
            found |= {name: (later.mean + metric.offset, False)} if later and steps is None else {}
            continue
        if metric.tag in EPISODE_TAGS:
            values = episodes[metric.tag.removeprefix("episodes/")][:n].astype(float)
            taken = ends[:n]
            times = taken if axis == "step" else np.arange(n) + 1
        elif metric.tag in log:
            logged = ~np.isnan(log[metric.tag])
            if metric.tag.startswith("exact/") and steps is None and not logged[-1]:
                continue  # the task stopped following its table
            if steps is not None:
                logged &= np.isin(log["step"], steps[metric.tag])
                logged &= np.isin(steps[metric.tag], log["step"][logged]).all()
            values, times = log[metric.tag][logged], log[axis][logged]
            taken = log["step"][logged]
        else:
            continue
        if metric.by == "seconds":
            if (seconds := seconds_at(path, taken)) is None:
                continue
            times = seconds
        start = -metric.last if metric.last else 0
        values, times = values[start:] + metric.offset, times[start:]
        if len(values) and metric.reduce != "first_reached":
            found[name] = float(_REDUCE[metric.reduce](values)), False  # type: ignore[operator]
        elif len(values) and threshold is not None:
            reached = values >= threshold - 1e-9
            found[name] = float(times[reached.argmax() if reached.any() else -1]), not reached.any()
    return found
