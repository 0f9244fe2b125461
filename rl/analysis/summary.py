"""Each arm's mean score, with its interval."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from rl.analysis import stats
from rl.analysis.load import Runs, budget_axis, load_runs
from rl.analysis.metrics import METRICS, Metric
from rl.analysis.scoring import Metrics, chosen, scores

SUMMARY_COLUMNS = (
    "study env arm metric n n_diverged n_missing n_unsolved mean ci_low ci_high iqm note"
)


def summarize(runs: Runs, at_step: int | None = None, metrics: Metrics = METRICS) -> pd.DataFrame:
    """A row for each task, arm and metric. `n` counts the runs behind the mean."""
    return estimates(runs, at_step, metrics)[SUMMARY_COLUMNS.split()]


def estimates(
    runs: Runs,
    at_step: int | None = None,
    metrics: Metrics = METRICS,
    table: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The summary, with each arm's `sd`, `least` and `most`. `table` is the runs' scores."""
    rows, runs = [], load_runs(runs)
    table = scores(runs, at_step, metrics) if table is None else table
    tasks = {} if "metric" in runs else dict(list(runs.groupby(["study", "task"], sort=False)))
    known = chosen(runs, metrics)
    bounds = cache(lambda study, task, name: _bounds(known.get(name), tasks.get((study, task))))
    value, state, censored = (table[key].to_numpy() for key in ("value", "state", "censored"))
    groups = table.groupby(["study", "env", "arm", "metric"], sort=False).indices
    for keys, at in sorted(groups.items(), key=lambda item: item[1][0]):
        values = stats.settle(value[at][state[at] == "scored"])
        n, diverged, missing = ((state[at] == x).sum() for x in ("scored", "diverged", "missing"))
        unsolved = censored[at].sum()
        notes = {
            "no run has a score": n == 0,
            f"all {n} runs scored the same": n > 1 and np.ptp(values) == 0,
            "one seed, so no interval": n == 1,
            f"{diverged} diverged": diverged,
            f"{missing} without a score": missing,
            f"{unsolved} never solved, counted at the budget": unsolved,
            "exploratory": 0 < n < stats.ENOUGH_SEEDS,
        }
        numbers = [np.nan] * 7
        if n:
            mean, low, high = stats.mean_interval(values)
            floor, top = bounds(*keys[:2], keys[3])
            low, high = np.maximum(low, min(floor, mean)), np.minimum(high, max(top, mean))
            deviation = values.std(ddof=1) if n > 1 else np.nan
            numbers = [mean, low, high, stats.iqm(values), deviation, values.min(), values.max()]
        note = "; ".join(text for text, holds in notes.items() if holds)
        rows.append((*keys, n, diverged, missing, unsolved, *numbers[:4], note, *numbers[4:]))
    return pd.DataFrame(rows, columns=[*SUMMARY_COLUMNS.split(), "sd", "least", "most"])


def _bounds(metric: Metric | None, runs: pd.DataFrame | None) -> tuple[float, float]:
    """What the metric's true mean cannot pass, as far as that is known."""

    def known(key: str, pick: Callable[..., float], otherwise: float) -> float:
        values = runs.get(key) if runs is not None else None
        return otherwise if values is None or values.isna().any() else float(pick(values))

    if metric is None or metric.offset:
        return -np.inf, np.inf
    if metric.reduce == "first_reached":
        budget = "steps" if runs is None or budget_axis(runs) == "step" else "episodes"
        return 0, known(budget, max, np.inf) if metric.by == "budget" else np.inf
    if metric.reduce == "fall" or metric.tag in ("exact/regret", "exact/q_error", "train/loss"):
        return 0, np.inf
    limited = metric.tag.startswith("eval/") or known("time_limit", min, False)
    if metric.tag.endswith("/length"):
        return 1, known("task.max_steps", max, np.inf) if limited else np.inf
    if metric.tag.endswith("/return") and metric.reduce in ("mean", "last") and limited:
        return known("task.lowest_return", min, -np.inf), known("task.highest_return", max, np.inf)
    return -np.inf, np.inf
