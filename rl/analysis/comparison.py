"""Tests of the differences between arms. The run is the unit of evidence."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rl.analysis import stats
from rl.analysis.load import Runs, load_runs
from rl.analysis.metrics import METRICS, Metric
from rl.analysis.scoring import Metrics, chosen, evidence, metrics_for, scores
from rl.errors import unknown

MAX_ALL_PAIRS = 16  # arms; past this, each is compared with the first
COMPARISON_COLUMNS = (
    "study env metric arm_a arm_b n_a n_b difference ci_low ci_high p p_holm seeds_needed verdict"
)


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
    verdicts = {sign: f"a is {word}", -sign: f"b is {word}", 0: "no clear difference"}
    return verdicts[result["found"]]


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
