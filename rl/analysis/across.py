"""Evidence across tasks, after Agarwal et al. (2021)."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import bootstrap, rankdata

from rl.analysis import stats
from rl.analysis.load import Runs, load_runs, read_log
from rl.analysis.metrics import METRICS
from rl.analysis.tables import MAX_ALL_PAIRS, evidence, scores
from rl.core import Array
from rl.errors import InputError

RESAMPLES = 2000


def normalized(runs: Runs, at_step: int | None = None) -> dict[str, list[Array]]:
    """Final returns by task, for each arm that ran on every task.

    1 is the task's best final return. 0 is its worst, or the mean before training if that is
    lower; a diverged run scores 0.
    """
    runs = load_runs(runs)
    if runs.study.nunique() > 1:
        raise InputError("give the runs of one study")
    table = scores(runs, at_step, {"final_return": METRICS["final_return"]})
    arms: dict[str, list[Array]] = {}
    for task, group in table.groupby("env", sort=False):
        logs = map(read_log, runs.path[(runs.task == task) & (runs.status == "finished")])
        before = [log["eval/return"][0] for log in logs]
        finals = group.value[group.state == "scored"]
        low, high = min([*finals, np.mean(before or [np.inf])]), finals.max()
        for arm, of_arm in group.groupby("arm", sort=False):
            if len(values := evidence(of_arm)):
                scaled = (values - low) / (high - low) if high > low else np.isfinite(values) * 1.0
                arms.setdefault(arm, []).append(scaled.clip(0))
    return {arm: tasks for arm, tasks in arms.items() if len(tasks) == runs.task.nunique()}


def stratified(statistic: Callable[..., Array], tasks: list[Array]) -> tuple[float, float, float]:
    """A statistic, and its percentile interval from resampling runs within each task."""
    value = float(statistic(*tasks, axis=-1))
    if min(map(len, tasks)) < 2:
        return value, np.nan, np.nan
    options = {"n_resamples": RESAMPLES, "batch": 200, "method": "percentile", "rng": 0}
    low, high = bootstrap(tasks, statistic, vectorized=True, **options).confidence_interval
    return value, low, high


def pooled_iqm(*tasks: Array, axis: int) -> Array:
    return stats.iqm(np.concatenate(tasks, axis), axis)


def aggregate(runs: Runs, at_step: int | None = None) -> pd.DataFrame:
    """The IQM of normalised final returns over all tasks, for each arm."""
    rows = [
        (arm, len(tasks), sum(map(len, tasks)), *stratified(pooled_iqm, tasks))
        for arm, tasks in normalized(runs, at_step).items()
    ]
    return pd.DataFrame(rows, columns=["arm", "tasks", "n", "iqm", "ci_low", "ci_high"])


def improvement(
    runs: Runs, baseline: str | None = None, at_step: int | None = None
) -> pd.DataFrame:
    """The chance that a run of arm_a beats one of arm_b on a random task, ties counting half."""
    arms = normalized(runs, at_step)
    if baseline not in arms and len(arms) > MAX_ALL_PAIRS:
        baseline = next(iter(arms))
    against = [(arm, baseline) for arm in arms if arm != baseline]
    rows = [
        (a, b, *stratified(_beats, arms[a] + arms[b or ""]))
        for a, b in (against if baseline in arms else combinations(arms, 2))
    ]
    return pd.DataFrame(rows, columns=["arm_a", "arm_b", "probability", "ci_low", "ci_high"])


def _beats(*tasks: Array, axis: int) -> Array:
    chances = []
    for a, b in zip(tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]):
        n, ranks = a.shape[axis], rankdata(np.concatenate([a, b], axis), axis=axis)
        chances.append((ranks[..., :n].sum(axis) - n * (n + 1) / 2) / (n * b.shape[axis]))
    return np.mean(chances, axis=0)
