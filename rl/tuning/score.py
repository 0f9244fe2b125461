"""How well a setting did on its tuning seeds."""

from typing import NamedTuple

import numpy as np

from rl.analysis.metrics import METRICS, measure
from rl.errors import InputError, RunError, unknown, warn
from rl.planning.arm import Entry
from rl.store import files


class Score(NamedTuple):
    diverged: int
    mean: float | None  # over the other runs
    loss: float  # the same, turned so that less is better

    @property
    def rank(self) -> tuple[int, float]:
        return self.diverged, self.loss


def check_metric(name: str) -> None:
    goals = [name for name, metric in METRICS.items() if metric.better != "neither"]
    if name not in goals:
        raise unknown("tuning metric", name, goals)


def score(entry: Entry, name: str, may_raise: bool = False) -> Score:
    """With `may_raise`, a run whose own code raised counts as one that diverged."""
    values, diverged, metric = [], 0, METRICS[name]
    for path in map(entry.path, entry.seeds):
        record = files.read_record(path)
        if record.get("status") == "diverged":
            diverged += 1
        elif may_raise and "traceback" in record:
            warn(f"a trial loses, as its run raised {record['error']}")
            diverged += 1
        elif record.get("status") != "finished":
            raise RunError(f"tuning needs the run {path}: {record.get('error', 'it did not end')}")
        elif found := measure(str(path), {name: metric}, record["task"]["threshold"]):
            value = found[name][0]
            values.append(abs(value) if metric.best_at_zero else value)
        else:
            raise InputError(f"runs on {entry.arm.config['env']['name']} have no {name} to tune by")
    mean = round(float(np.mean(values or [0])), 12)
    return Score(diverged, mean if values else None, metric.loss(mean))
