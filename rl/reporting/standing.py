"""How one task's arms stand on one metric, by the very tests that comparisons.csv lists."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rl.analysis import stats
from rl.analysis.metrics import Metric


class Standing(NamedTuple):
    rows: pd.DataFrame  # of the summary, best first
    base: str  # whom the others are measured against: the baseline if there is one, else the best
    ahead: list[str]  # those that the test puts clearly above it
    behind: list[str]
    level: list[str]  # those that it cannot tell from it
    bold: set[str]
    needs: float  # the fewest seeds that would tell any two apart, or NaN

    @property
    def has_baseline(self) -> bool:
        return self.base != self.rows.arm.iloc[0]


def standing(
    rows: pd.DataFrame, scores: pd.DataFrame, tests: pd.DataFrame, metric: Metric
) -> Standing:
    sign, known = metric.direction or 1, scores[scores.value.notna()]
    values = known.value.to_numpy()
    # With diverged runs the test goes by ranks, and so must the order.
    merits = sign * (values if np.isfinite(values).all() else stats.ranks(values))
    merit = pd.Series(merits).groupby(known.arm.to_numpy()).mean()
    rows = rows.iloc[np.argsort(-rows.arm.map(merit).to_numpy(float), kind="stable")]
    if rows.empty:
        return Standing(rows, "", [], [], [], set(), np.nan)
    results = {}
    for x in tests.itertuples():
        results[x.arm_a, x.arm_b] = sign * x.found, x.could
        results[x.arm_b, x.arm_a] = -sign * x.found, x.could
    arms = [arm for arm in rows.arm if arm in merit.index]
    base = rows.arm.iloc[0]
    if not all((arm, base) in results for arm in arms[1:]):
        base = tests.arm_b.iloc[0]
    sides = {
        side: [x for x in arms if x != base and results[x, base][0] == side] for side in (1, -1, 0)
    }
    if sides[1]:
        bold = set(sides[1])
    elif sides[-1] and base == rows.arm.iloc[0]:
        bold = {base, *(arm for arm in sides[0] if results[arm, base][1])}
    else:
        bold = set()
    needs = tests.seeds_needed.astype(float).min()
    return Standing(
        rows, base, sides[1], sides[-1], sides[0], bold if metric.direction else set(), needs
    )
