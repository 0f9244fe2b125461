"""All the numbers that one study's report stands on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rl.analysis import claims, stats
from rl.analysis.comparison import tests
from rl.analysis.metrics import EVALUATION, Metric
from rl.analysis.scoring import evidence, scores
from rl.analysis.summary import estimates
from rl.reporting.names import Names
from rl.reporting.standing import Standing, standing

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
        return scores(self.runs, self.at_step, self.metrics)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return estimates(self.runs, self.at_step, self.metrics, self.scores)

    @cached_property
    def compared(self) -> pd.DataFrame:
        return self.scores[self.scores.arm.isin([*self.focus.arm.unique(), self.baseline])]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        known = self.baseline if self.baseline in set(self.compared.arm) else None
        return tests(self.compared, known, None, self.metrics)

    @cached_property
    def claims(self) -> pd.DataFrame:
        return claims.tested(self.scores, self.experiment, None, self.metrics)

    @cached_property
    def ties(self) -> dict[tuple[str, str], float]:
        """By task and metric, the score that every compared run has, if they all have the same."""
        found = {}
        for key, group in self.compared.groupby(["env", "metric"], sort=False):
            values = stats.settle(evidence(group))
            known = np.isfinite(values).all() and not group.censored.any()
            if len(values) > 1 and known and not np.ptp(values):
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

    @cached_property
    def evaluations(self) -> set[str]:
        """Those from `tdlab eval` that the headline or a claim rests on."""
        claimed = self.claims.metric if self.experiment.claims else ()
        tags = {self.metrics[x].tag for x in (self.headline, *claimed) if x in self.metrics}
        return {tag.removeprefix(EVALUATION) for tag in tags if tag.startswith(EVALUATION)}

    def standing(self, task: str) -> Standing:
        if task not in self._standings:
            name, summary = self.headline, self.summary
            scores, tests = (
                x[(x.env == task) & (x.metric == name)] for x in (self.compared, self.comparisons)
            )
            rows = summary[
                (summary.env == task) & (summary.metric == name) & summary.arm.isin(scores.arm)
            ]
            self._standings[task] = standing(rows, scores, tests, self.metrics[name])
        return self._standings[task]

    @cached_property
    def _standings(self) -> dict[str, Standing]:
        return {}

    def best(self, task: str, most: int) -> pd.DataFrame:
        """The runs of so many of the task's best arms."""
        runs = self.focus[self.focus.task == task]
        if runs.arm.nunique() <= most:
            return runs
        return runs[runs.arm.isin([*self.standing(task).rows.arm, *runs.arm.unique()][:most])]
