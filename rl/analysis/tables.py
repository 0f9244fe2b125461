"""The report's tables. The run is the unit of evidence."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rl.analysis import stats
from rl.analysis.load import Runs, budget_axis, intact, load_runs, read_log
from rl.analysis.metrics import CURVE_METRICS, METRICS, Metric, measure, of_evaluations
from rl.core import Array
from rl.errors import InputError, unknown

Metrics = Mapping[str, Metric] | Sequence[str]
MAX_ALL_PAIRS = 16  # arms; past this, each is compared with the first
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
SUMMARY_COLUMNS = (
    "study env arm metric n n_diverged n_missing n_unsolved mean ci_low ci_high iqm note"
)
COMPARISON_COLUMNS = (
    "study env metric arm_a arm_b n_a n_b difference ci_low ci_high p p_holm seeds_needed verdict"
)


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
            (mean, low, high), (floor, top) = (
                stats.mean_interval(values),
                bounds(*keys[:2], keys[3]),
            )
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


def compare(
    runs: Runs,
    baseline: str | None = None,
    at_step: int | None = None,
    metrics: Metrics = METRICS,
) -> pd.DataFrame:
    """A row for each task, metric and pair of arms. The difference is arm_a minus arm_b."""
    return tests(runs, baseline, at_step, metrics)[COMPARISON_COLUMNS.split()]


def tests(runs: Runs, baseline: str | None, at_step: int | None, metrics: Metrics) -> pd.DataFrame:
    """The comparisons, with the sign that was `found`, and whether the seeds `could` find one."""
    table = scores(runs := load_runs(runs), at_step, metrics)
    known = metrics_for(runs) | dict(chosen(runs, metrics))
    if baseline is not None and baseline not in set(table.arm):
        raise unknown("baseline arm", baseline, table.arm)
    rows = []
    for keys, group in table.groupby(["study", "env", "metric"], sort=False):
        arms = dict(list(group.groupby("arm", sort=False)))
        # A task that lacks the baseline keeps its comparisons.
        first = baseline if baseline in arms else None
        if first is None and len(arms) > MAX_ALL_PAIRS:
            first = next(iter(arms))
        pairs = (
            [(arm, first) for arm in arms if arm != first] if first else list(combinations(arms, 2))
        )
        metric = known.get(keys[2], Metric(keys[2], better="neither"))
        results = compare_pairs([(arms[a], arms[b], metric) for a, b in pairs])
        for (a, b), result in zip(pairs, results):
            rows.append(
                dict(zip(("study", "env", "metric", "arm_a", "arm_b"), (*keys, a, b))) | result
            )
    return pd.DataFrame(rows, columns=[*COMPARISON_COLUMNS.split(), "found", "could"])


def evidence(group: pd.DataFrame) -> Array:
    """The scores of one arm and metric, with diverged runs as ±inf."""
    values = group["value"].to_numpy()
    return values[~np.isnan(values)]


def compare_pairs(pairs: list[tuple[pd.DataFrame, pd.DataFrame, Metric]]) -> list[dict[str, Any]]:
    """Tests with Holm's correction. Each is of two arms' scores on a metric."""
    results, family = [], len(pairs)
    for a, b, metric in pairs:
        x, y = evidence(a), evidence(b)
        result: dict[str, Any] = {"n_a": len(x), "n_b": len(y), "p": 1.0, "sign": 0, "notes": []}
        if not (len(x) and len(y)):
            result["notes"] = ["not compared: an arm has no scores"]
        elif metric.tag.startswith("exact/") and a.gamma.iloc[0] != b.gamma.iloc[0]:
            result["notes"] = ["not compared: different discounts"]
        else:
            result |= stats.difference(x, y, family)._asdict()
        result["could"] = not result["notes"] and stats.can_reject(len(x), len(y), family)
        results.append(result)
    for (a, b, metric), result, p in zip(
        pairs, results, stats.holm([each["p"] for each in results])
    ):
        result |= {"p_holm": p, "found": result["sign"] if p < stats.ALPHA else 0}
        head = [_verdict(metric, result)] if result["sign"] else []
        if not result["found"] and result.get("seeds_needed", np.nan) <= min(
            result["n_a"], result["n_b"]
        ):
            result["seeds_needed"] = 2.0 * min(result["n_a"], result["n_b"])  # ties cost power
        result["notes"] = result["notes"] or _caveats(a, b, result)
        result["verdict"] = "; ".join([*head, *result["notes"]])
    return results


def _verdict(metric: Metric, result: dict[str, Any]) -> str:
    word, sign = ("better", metric.direction) if metric.direction else ("higher", 1)
    verdict = {sign: f"a is {word}", -sign: f"b is {word}", 0: "no clear difference"}[
        result["found"]
    ]
    return verdict


def _caveats(a: pd.DataFrame, b: pd.DataFrame, result: dict[str, Any]) -> list[str]:
    n, diverged = result["n_a"] + result["n_b"], np.isinf(a.value).sum() + np.isinf(b.value).sum()
    notes = {
        f"all {n} runs scored the same": not result["sign"],
        f"{diverged} diverged, ranked worst": diverged,
        f"unequal budgets: {a.budget.iloc[0]} against {b.budget.iloc[0]}": a.budget.iloc[0]
        != b.budget.iloc[0],
        "too few seeds for any verdict": result["sign"]
        and not (result["found"] or result["could"]),
        "exploratory": min(result["n_a"], result["n_b"]) < stats.ENOUGH_SEEDS,
    }
    return [text for text, holds in notes.items() if holds]


def one_task(runs: pd.DataFrame) -> pd.DataFrame:
    tasks = dict.fromkeys(zip(runs.study.tolist(), runs.task.tolist()))
    if len(tasks) != 1:
        names = ", ".join(f"{study}/{task}" for study, task in tasks) or "none"
        raise InputError(f"give the runs of one study and task; these have {names}")
    return runs
