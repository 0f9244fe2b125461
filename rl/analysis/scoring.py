"""Each run's score on each metric."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from rl.analysis.load import Runs, budget_axis, intact, load_runs, read_log
from rl.analysis.metrics import CURVE_METRICS, METRICS, Metric, measure, of_evaluations
from rl.core import Array
from rl.errors import InputError, unknown

Metrics = Mapping[str, Metric] | Sequence[str]
SCORE_COLUMNS = [
    "study",
    "env",
    "arm",
    "metric",
    "seed",
    "state",
    "value",
    "censored",
    "budget",
    "gamma",
]


def metrics_for(runs: pd.DataFrame) -> dict[str, Metric]:
    """The standard ones, and those that later evaluations and imported runs add."""
    found = METRICS | of_evaluations(name for each in runs.get("evaluations", ()) for name in each)
    imported = runs.path[runs.imported] if "imported" in runs else ()
    if any("eval/return" not in read_log(path) for path in imported):
        found |= CURVE_METRICS
    return found


def chosen(runs: pd.DataFrame, metrics: Metrics) -> Mapping[str, Metric]:
    """The metrics themselves, if they were given by name."""
    if metrics is METRICS:
        return metrics_for(runs)
    if isinstance(metrics, Mapping) and all(isinstance(x, Metric) for x in metrics.values()):
        return metrics
    names, known = [metrics] if isinstance(metrics, str) else metrics, metrics_for(runs)
    for name in names:
        if name not in known:
            raise unknown("metric", name, known)
    if isinstance(metrics, Mapping):
        raise InputError("metrics takes a list of names; define your own in an experiment file")
    return {name: known[name] for name in names}


def scores(runs: Runs, at_step: int | None = None, metrics: Metrics = METRICS) -> pd.DataFrame:
    """A row for each run and metric. `env` is the task's label.

    `state` is `scored`, `diverged` (the value is then ±inf, whichever is worst) or `missing`
    (failed, interrupted, or without this metric; the value is NaN).
    """
    runs = load_runs(runs)
    if "metric" in runs:  # scores already
        return runs
    if isinstance(at_step, str):
        raise InputError(f"at_step={at_step!r} is no step; give filters to rl.load_runs")
    metrics = chosen(runs, metrics)
    rows: list[tuple[Any, ...]] = []
    for (study, task), of_task in runs.groupby(["study", "task"], sort=False):
        axis = budget_axis(of_task) if at_step is None else "step"
        steps = None if at_step is None else shared_steps(of_task, at_step, metrics)
        grid = imported_grid(of_task) if at_step is None else None
        arms = [
            (arm, group, _measure_all(group, metrics, axis, at_step, steps, grid))
            for arm, group in of_task.groupby("arm", sort=False)
        ]
        present = {name for _, _, found in arms for each in found for name in each}
        for name, metric in metrics.items():
            if metric.tag == "exact/regret" and regret_is_dust(of_task):
                continue
            worst = {"higher": -np.inf, "lower": np.inf, "neither": np.nan}[metric.better]
            # A small budget must not make a run that never got there look quick.
            longest = max((x[name][0] for *_, found in arms for x in found if name in x), default=0)
            for arm, group, found in arms:
                lacks = any(found) and not any(name in each for each in found)
                if steps is not None and metric.tag == "eval/return":
                    lacks = False  # it was not evaluated at that step, which the row then says
                if lacks or name not in (present or {"final_return"}):
                    continue
                when = (
                    steps[metric.tag][-1] if steps and len(steps.get(metric.tag, ())) else at_step
                )
                shared = _budget(group.iloc[0], when), group["env.gamma"].iloc[0]
                for seed, status, each in zip(group.seed, group.status, found):
                    if name in each:
                        value, censored = each[name]
                        outcome = "scored", longest if censored else value, censored
                    else:
                        outcome = (
                            ("diverged", worst, False)
                            if status == "diverged"
                            else ("missing", np.nan, False)
                        )
                    rows.append((study, task, arm, name, seed, *outcome, *shared))
    return pd.DataFrame(rows, columns=SCORE_COLUMNS)


def imported_grid(runs: pd.DataFrame) -> Array | None:
    """The steps of the imported run with the fewest evaluations, if that is fewer than another's.

    Instability and the time to solve depend on how often a run is looked at.
    """
    finished = runs[runs.status == "finished"]
    if "imported" not in runs or not finished.imported.any():
        return None
    logs = zip(finished.imported, map(read_log, finished.path))
    grids = [
        (x, log["step"][~np.isnan(log["eval/return"])]) for x, log in logs if "eval/return" in log
    ]
    theirs = min(
        (steps for imported, steps in grids if imported and len(steps) > 1), key=len, default=None
    )
    return theirs if theirs is not None and any(len(x) > len(theirs) for _, x in grids) else None


def regret_is_dust(runs: pd.DataFrame) -> bool:
    """Whether discounting leaves so little of a far goal that all regrets would round to a tie."""
    return bool(runs.get("task.best_return", pd.Series()).abs().between(1e-320, 1e-9).any())


def shared_steps(
    runs: pd.DataFrame, at_step: int, metrics: Mapping[str, Metric]
) -> dict[str, Array]:
    """For each tag, the steps up to `at_step` at which all of these runs logged it.

    If they share only the start, the runs that logged it at `at_step` itself decide.
    """
    logs = [
        log for log in map(read_log, intact(runs).path) if log["step"].max(initial=-1) >= at_step
    ]
    shared = {}
    for tag in {metric.tag for metric in metrics.values()}:
        logged = [log["step"][~np.isnan(log[tag])].astype(int) for log in logs if tag in log]
        shared[tag] = np.zeros(0, int)
        for some in logged, [steps for steps in logged if at_step in steps]:
            common = reduce(np.intersect1d, some) if some else shared[tag]
            if (common := common[common <= at_step]).max(initial=-1) >= min(1, at_step):
                shared[tag] = common
                break
    return shared


def _measure_all(
    runs: pd.DataFrame,
    metrics: Mapping[str, Metric],
    axis: str,
    at_step: int | None,
    steps: Mapping[str, Array] | None,
    grid: Array | None,
) -> list[dict[str, tuple[float, bool]]]:
    thresholds = runs.get("task.threshold", pd.Series()).dropna()
    threshold = thresholds.iloc[0] if len(thresholds) else None
    found = []
    for path, status in zip(runs.path, runs.status):
        if at_step is None:
            counts = status == "finished"
        else:
            counts = status != "damaged" and read_log(path)["step"].max(initial=-1) >= at_step
        limit = np.inf if at_step is None else at_step
        found.append(measure(path, metrics, threshold, axis, limit, steps, grid) if counts else {})
    return found


def _budget(run: pd.Series, at_step: int | None) -> str:
    if at_step is not None:
        return f"{at_step} steps"
    return " or ".join(
        f"{int(run[key])} {key}" for key in ("steps", "episodes") if pd.notna(run[key])
    )


def evidence(group: pd.DataFrame) -> Array:
    """The scores of one arm and metric, with diverged runs as ±inf."""
    values = group["value"].to_numpy()
    return values[~np.isnan(values)]
