"""Statistics on scores, one score to a run. docs/statistics.md gives the reasons."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from rl.core import Array

ALPHA = 0.05
ENOUGH_SEEDS = 10
FEWEST_SEEDS = 4  # with three against three, no permutation p is below 0.1


class Difference(NamedTuple):
    difference: float
    ci_low: float
    ci_high: float
    p: float
    sign: int  # of the test's statistic; 0 if every score is the same
    seeds_needed: float


def settle(scores: Array) -> Array:
    """Round away floating-point dust, so that 0 and 1e-16 tie."""
    largest = np.abs(scores[np.isfinite(scores)]).max(initial=1.0)
    return np.round(scores, 12 - int(math.log10(largest))) + 0.0


def mean_interval(scores: Array) -> tuple[Any, Any, Any]:
    """Over the first axis: the mean and its 95% Student-t interval, NaN for a single score."""
    n = len(scores)
    # About the first score, so that equal scores give exactly that score and no width.
    mean = scores[0] + (scores - scores[0]).mean(axis=0)
    if n < 2:
        return mean, mean * np.nan, mean * np.nan
    half = (
        stats.t.ppf(1 - ALPHA / 2, n - 1) * (scores - scores[0]).std(axis=0, ddof=1) / math.sqrt(n)
    )
    return mean, mean - half, mean + half


def iqm(scores: Array, axis: int = -1) -> Any:
    return stats.trim_mean(scores, 0.25, axis=axis)


def contrast(groups: Sequence[Array], weights: Sequence[float]) -> tuple[float, float, float]:
    """A weighted sum of group means, with its Welch-Satterthwaite interval."""
    value = float(sum(w * mean_interval(group)[0] for w, group in zip(weights, groups)))
    if min(map(len, groups)) < 2:
        return value, math.nan, math.nan
    shares = [w * w * (g - g[0]).var(ddof=1) / len(g) for w, g in zip(weights, groups)]
    if not any(shares):
        return value, value, value
    freedom = sum(shares) ** 2 / sum(s * s / (len(g) - 1) for s, g in zip(shares, groups))
    half = stats.t.ppf(1 - ALPHA / 2, freedom) * math.sqrt(sum(shares))
    return value, value - half, value + half


def at_worst(groups: Sequence[Array]) -> list[Array]:
    """Diverged runs, given as ±inf, at the worst score among these groups."""
    finite = np.concatenate([group[np.isfinite(group)] for group in groups])
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    return [group.clip(low, high) for group in groups]


def difference(a: Array, b: Array, family: int = 1) -> Difference:
    """a against b, in a family of so many tests. With diverged runs (±inf) the test uses ranks."""
    pooled = settle(np.concatenate([a, b]))
    a, b = at_worst(np.split(pooled, [len(a)]))
    estimate = contrast([a, b], [1, -1])
    if (pooled == pooled[0]).all():
        return Difference(*estimate, 1.0, 0, math.nan)
    tested = pooled if np.isfinite(pooled).all() else stats.rankdata(pooled)
    x, y = np.split((tested - tested.mean()) / tested.std(), [len(a)])
    sign = 1 if x.mean() > y.mean() else -1
    if min(len(a), len(b)) < 2:
        return Difference(*estimate, 1.0, sign, math.nan)
    test = stats.permutation_test(
        (x, y),
        _studentized,
        vectorized=True,
        # Enough that the smallest p survives Holm's correction.
        n_resamples=max(4999 if len(pooled) <= 200 else 1999, 100 * family),
        batch=max(1, 200_000 // len(pooled)),
        rng=0,
    )
    return Difference(*estimate, float(test.pvalue), sign, seeds_needed(a, b))


def _studentized(x: Array, y: Array, axis: int) -> Array:
    noise = x.var(axis) / (x.shape[axis] - 1) + y.var(axis) / (y.shape[axis] - 1)
    # Rounded, so that splits which tie in exact arithmetic tie here too.
    return np.round((x.mean(axis) - y.mean(axis)) / np.sqrt(noise + 1e-9), 8)


def seeds_needed(a: Array, b: Array) -> float:
    """Seeds an arm for 80% power, if the observed difference and spread are the true ones."""
    from statsmodels.stats.power import TTestIndPower

    gap, spread = abs(a.mean() - b.mean()), math.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2)
    if gap <= 1e-6 * spread or gap == 0:
        return math.nan
    if gap > 3 * spread:
        return FEWEST_SEEDS
    effect = gap / spread
    # The normal approximation falls short of the t test's need by about one seed.
    rough = 2 * (stats.norm.ppf([1 - ALPHA / 2, 0.8]).sum() / effect) ** 2
    sizes = max(FEWEST_SEEDS, int(rough)) + np.arange(5)
    with warnings.catch_warnings(action="ignore"):
        power = TTestIndPower().power(effect, sizes, ALPHA)
    return float(sizes[np.argmax(~(power < 0.8))])


def holm(p_values: Sequence[float]) -> Array:
    from statsmodels.stats.multitest import multipletests

    return multipletests(p_values, method="holm")[1] if len(p_values) > 1 else np.array(p_values)
