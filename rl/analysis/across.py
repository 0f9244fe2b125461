"""Evidence across tasks, after Agarwal et al. (2021)."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rl.analysis import stats
from rl.analysis.comparison import MAX_ALL_PAIRS
from rl.analysis.load import Runs, budget_axis, load_runs, read_log
from rl.analysis.metrics import METRICS
from rl.analysis.references import References
from rl.analysis.references import references as references_of
from rl.analysis.scoring import evidence, scores
from rl.core import Array
from rl.errors import InputError, unknown

RESAMPLES = 2000
SHARES = np.linspace(0, 1, 21)  # of the budget, at which the aggregate curve is taken
ByTask = dict[str, dict[str, Array]]  # by arm, then by task


def finals(runs: pd.DataFrame, at_step: int | None) -> ByTask:
    """Final returns, for each arm that has some on every task. A diverged run's is -inf."""
    if runs.study.nunique() > 1:
        raise InputError("give the runs of one study")
    table, arms = scores(runs, at_step, {"final_return": METRICS["final_return"]}), ByTask()
    for (task, arm), group in table.groupby(["env", "arm"], sort=False):
        if len(values := evidence(group)):
            arms.setdefault(arm, {})[task] = values
    return {arm: tasks for arm, tasks in arms.items() if len(tasks) == runs.task.nunique()}


def with_references(runs: Runs, given: References | None) -> tuple[pd.DataFrame, References]:
    """The runs of the tasks that have references."""
    found = references_of(runs := _runs(runs), given)
    return runs[runs.task.isin(list(found))], found


def _runs(runs: Runs) -> pd.DataFrame:
    if "metric" in (runs := load_runs(runs)):
        raise InputError("give a table of runs from load_runs, not a table of scores")
    return runs


def _scaled(values: Array, pair: tuple[float, float]) -> Array:
    return np.where(np.isfinite(values), (values - pair[0]) / (pair[1] - pair[0]), 0.0)


def normalized(
    runs: Runs, at_step: int | None = None, references: References | None = None
) -> dict[str, list[Array]]:
    """Final returns by arm and task, with each task's references at 0 and 1. Diverged is 0."""
    runs, pairs = with_references(runs, references)
    return {
        arm: [_scaled(values, pairs[task]) for task, values in tasks.items()]
        for arm, tasks in (finals(runs, at_step) if pairs else {}).items()
    }


def normalized_curves(runs: Runs, references: References | None = None) -> dict[str, list[Array]]:
    """Likewise, with a row for each of SHARES and a column for each run."""
    runs, pairs = with_references(runs, references)
    arms: dict[str, list[Array]] = {}
    for (task, arm), group in runs.groupby(["task", "arm"], sort=False):
        curves, axis = [], budget_axis(group)
        for path, status in zip(group.path, group.status):
            if status == "diverged":
                curves.append(np.full(len(SHARES), -np.inf))
            elif status == "finished" and "eval/return" in (log := read_log(path)):
                x, y = (log[key][~np.isnan(log["eval/return"])] for key in (axis, "eval/return"))
                # A run that was evaluated only late says nothing of its start.
                curves += [np.interp(SHARES * x[-1], x, y)] * bool(x[0] <= 0.2 * x[-1])
        if curves:
            arms.setdefault(arm, []).append(_scaled(np.transpose(curves), pairs[task]))
    return {arm: tasks for arm, tasks in arms.items() if len(tasks) == len(pairs)}


def stratified(statistic: Callable[..., Array], tasks: list[Array]) -> tuple[Any, Any, Any]:
    """A statistic, and its percentile interval from resampling runs within each task."""
    from scipy.stats import bootstrap

    value = statistic(*tasks, axis=-1)
    if min(task.shape[-1] for task in tasks) < 2:
        return value, value * np.nan, value * np.nan
    options = {"n_resamples": RESAMPLES, "batch": 200, "method": "percentile", "rng": 0, "axis": -1}
    low, high = bootstrap(tasks, statistic, vectorized=True, **options).confidence_interval
    return value, low, high


def pooled_iqm(*tasks: Array, axis: int) -> Array:
    return stats.iqm(np.concatenate(tasks, axis), axis)


def aggregate(
    runs: Runs, at_step: int | None = None, references: References | None = None
) -> pd.DataFrame:
    """The IQM of normalised final returns over all tasks, for each arm.

    `references` gives a task the two returns that count as 0 and 1.
    """
    rows = [
        (arm, len(tasks), sum(map(len, tasks)), *stratified(pooled_iqm, tasks))
        for arm, tasks in normalized(runs, at_step, references).items()
    ]
    return pd.DataFrame(rows, columns=["arm", "tasks", "n", "iqm", "ci_low", "ci_high"])


def improvement(
    runs: Runs, baseline: str | None = None, at_step: int | None = None
) -> pd.DataFrame:
    """The chance that a run of arm_a beats one of arm_b on a random task, ties counting half."""
    found = finals(runs := _runs(runs), at_step)
    if baseline is not None and baseline not in set(runs.arm):
        raise unknown("baseline arm", baseline, runs.arm)
    arms = {arm: [stats.settle(x) for x in tasks.values()] for arm, tasks in found.items()}
    if baseline not in arms and len(arms) > MAX_ALL_PAIRS:
        baseline = next(iter(arms))
    against = [(arm, baseline) for arm in arms if arm != baseline]
    rows = [
        (a, b, *stratified(_beats, arms[a] + arms[b or ""]))
        for a, b in (against if baseline in arms else combinations(arms, 2))
    ]
    return pd.DataFrame(rows, columns=["arm_a", "arm_b", "probability", "ci_low", "ci_high"])


def _beats(*tasks: Array, axis: int) -> Array:
    from scipy.stats import rankdata

    chances = []
    for a, b in zip(tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]):
        n, ranks = a.shape[axis], rankdata(np.concatenate([a, b], axis), axis=axis)
        chances.append((ranks[..., :n].sum(axis) - n * (n + 1) / 2) / (n * b.shape[axis]))
    return np.mean(chances, axis=0)
