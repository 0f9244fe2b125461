"""All the numbers that one study's report stands on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rl.analysis import claims, stats, tables
from rl.analysis.metrics import Metric
from rl.reporting.names import Names

# The first that the most arms have, and that differs between runs, leads the report.
HEADLINES = [
    "final_return",
    "final_regret",
    "mean_return",
    "late_train_return",
    "late_logged_return",
]


@dataclass
class Evidence:
    runs: pd.DataFrame
    focus: pd.DataFrame  # the runs that are compared and drawn
    experiment: claims.Experiment
    metrics: Mapping[str, Metric]
    baseline: str | None
    at_step: int | None
    names: Names

    @cached_property
    def scores(self) -> pd.DataFrame:
        return tables.scores(self.runs, self.at_step, self.metrics)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return tables.estimates(self.runs, self.at_step, self.metrics, self.scores)

    @cached_property
    def compared(self) -> pd.DataFrame:
        return self.scores[self.scores.arm.isin([*self.focus.arm.unique(), self.baseline])]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        known = self.baseline if self.baseline in set(self.compared.arm) else None
        return tables.compare(self.compared, known, metrics=self.metrics)

    @cached_property
    def claims(self) -> pd.DataFrame:
        return claims.check_claims(self.scores, self.experiment, metrics=self.metrics)

    @cached_property
    def ties(self) -> dict[tuple[str, str], float]:
        """By task and metric, the score that every compared run has, if they all have the same."""
        found = {}
        for key, group in self.compared.groupby(["env", "metric"], sort=False).value:
            values = stats.settle(group.dropna().to_numpy())
            if len(values) > 1 and np.isfinite(values).all() and not np.ptp(values):
                found[key] = values[0]
        return found

    @cached_property
    def headline(self) -> str:
        if self.experiment.metric:
            return self.experiment.metric
        scored = self.compared[self.compared.state != "missing"]
        cells = scored.drop_duplicates(["env", "arm", "metric"])
        tasks = cells.groupby("metric").env.unique()

        def rank(name: str) -> tuple[int, bool]:
            tied = all((task, name) in self.ties for task in tasks.get(name, ()))
            return -(cells.metric == name).sum(), tied

        return min(HEADLINES, key=rank)

    def ranking(self, task: str) -> pd.DataFrame:
        """The task's arms on the headline metric, best first.

        `behind` marks those that the test puts below the first, and `needs` has the seeds that
        it would take to tell for the others.
        """
        if task not in self._rankings:
            self._rankings[task] = self._rank(task)
        return self._rankings[task]

    @cached_property
    def _rankings(self) -> dict[str, pd.DataFrame]:
        return {}

    def _rank(self, task: str) -> pd.DataFrame:
        name, summary, metric = self.headline, self.summary, self.metrics[self.headline]
        scores = self.compared[(self.compared.env == task) & (self.compared.metric == name)]
        rows = summary[
            (summary.env == task) & (summary.metric == name) & summary.arm.isin(scores.arm)
        ]
        sign = 1 if metric.better == "lower" else -1
        loss = rows["mean"].abs() if metric.tag == "exact/q_bias" else sign * rows["mean"]
        lost = rows.n_diverged / (rows.n + rows.n_diverged).clip(lower=1)
        rows = rows.assign(loss=loss, lost=lost, empty=rows.n == 0)
        rows = rows.sort_values(["empty", "lost", "loss"], kind="stable")
        if len(rows) < 2 or metric.better == "neither" or metric.tag == "exact/q_bias":
            return rows.assign(behind=False, needs=np.nan)
        best, *others = rows.arm
        tests = self.comparisons[(self.comparisons.env == task) & (self.comparisons.metric == name)]
        found = {}
        for x in tests[(tests.arm_a == best) | (tests.arm_b == best)].itertuples():
            other, wins = (x.arm_b, "a is better") if x.arm_a == best else (x.arm_a, "b is better")
            found[other] = x.verdict.startswith(wins), x.seeds_needed
        if len(found) < len(others):  # the tables compare with a baseline, so test the best apart
            arms = dict(list(scores.groupby("arm", sort=False)))
            pairs = [(arms[best], arms[other], metric) for other in others]
            results = tables.compare_pairs(pairs, len(rows) * len(others) // 2)
            found = {
                other: (x["verdict"].startswith("a is better"), x.get("seeds_needed", np.nan))
                for other, x in zip(others, results)
            }
        behind, needs = zip((False, np.nan), *(found[other] for other in others))
        return rows.assign(behind=behind, needs=needs)

    def leaders(self, task: str) -> set[str]:
        """The best arm and those that the test cannot tell from it, if it tells any apart."""
        rows = self.ranking(task)
        ahead = rows.arm[~rows.behind.astype(bool) & (rows.n > 0)]
        return set(ahead) if rows.behind.any() else set()
