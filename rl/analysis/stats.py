"""Statistics on scores, one score to a run. docs/statistics.md gives the reasons."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special  # scipy.stats takes longer to import than a small report to compute

from rl.core import Array

ALPHA = 0.05
ENOUGH_SEEDS = 10
MOST_SEEDS = 10_000  # past which a difference is too small to look for
MOST_SPLITS = 10**7  # × scores, in one test
RESAMPLES = 1000  # of a curve's bootstrap
Band = Literal["bootstrap", "t", "se", "iqm", "none"]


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
        special.stdtrit(n - 1, 1 - ALPHA / 2)
        * (scores - scores[0]).std(axis=0, ddof=1)
        / math.sqrt(n)
    )
    return mean, mean - half, mean + half


def iqm(scores: Array, axis: int = -1) -> Any:
    n = scores.shape[axis]
    return np.sort(scores, axis).take(range(n // 4, n - n // 4), axis).mean(axis)


@lru_cache(maxsize=1)
def _resampled(n: int) -> Array:
    """How often each of n runs is in each resample. Drawing this costs more than using it."""
    return np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float)


def band(curves: Array, kind: Band) -> tuple[Array, Array, Array]:
    """The middle of runs' curves, one to a row, and a band that never leaves their range."""
    n, (middle, low, high) = len(curves), mean_interval(curves)
    if kind == "bootstrap":
        means = _resampled(n) @ curves / n
        low, high = np.percentile(means, [2.5, 97.5], axis=0)
    elif kind == "iqm":
        rng = np.random.default_rng(0)
        draws = [iqm(curves[rng.integers(n, size=n)], 0) for _ in range(RESAMPLES // 4)]
        middle, (low, high) = iqm(curves, 0), np.percentile(draws, [2.5, 97.5], axis=0)
    elif kind == "se" and n > 1:
        error = curves.std(axis=0, ddof=1) / math.sqrt(n)
        low, high = middle - error, middle + error
    return middle, np.maximum(low, curves.min(axis=0)), np.minimum(high, curves.max(axis=0))


def contrast(groups: Sequence[Array], weights: Sequence[float]) -> tuple[float, float, float]:
    """A weighted sum of group means, with its Welch-Satterthwaite interval."""
    value = float(sum(w * mean_interval(group)[0] for w, group in zip(weights, groups)))
    if min(map(len, groups)) < 2:
        return value, math.nan, math.nan
    shares = [w * w * (g - g[0]).var(ddof=1) / len(g) for w, g in zip(weights, groups)]
    if not any(shares):
        return value, value, value
    freedom = sum(shares) ** 2 / sum(s * s / (len(g) - 1) for s, g in zip(shares, groups))
    half = special.stdtrit(freedom, 1 - ALPHA / 2) * math.sqrt(sum(shares))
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
    tested = pooled if np.isfinite(pooled).all() else ranks(pooled)
    tested = (tested - tested.mean()) / tested.std()
    sign = 1 if tested[: len(a)].mean() > tested[len(a) :].mean() else -1
    if min(len(a), len(b)) < 2:
        return Difference(*estimate, 1.0, sign, math.nan)
    resamples = 4999 if len(pooled) <= 200 else 1999
    p = _permutation_p(tested, len(a), resamples)
    more = min(100 * family, MOST_SPLITS // len(pooled))
    if p < 20 / resamples and more > resamples:  # it must be able to survive Holm's correction
        p = _permutation_p(tested, len(a), more)
    if more < 100 * family and p * max(more, resamples) <= 2 and min(len(a), len(b)) > 50:
        # This is past what splits can show, but so many seeds give a normal t.
        x, y = np.split(tested, [len(a)])
        error = math.sqrt(x.var(ddof=1) / len(x) + y.var(ddof=1) / len(y) + 1e-9)
        p = min(p, 2 * float(special.ndtr(-abs(x.mean() - y.mean()) / error)))
    return Difference(*estimate, p, sign, seeds_needed(a, b, family))


def ranks(scores: Array) -> Array:
    _, which, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[which]


def _permutation_p(scores: Array, n_first: int, resamples: int) -> float:
    """Two-sided, of Welch's t. It is exact if there are no more splits than resamples."""
    n, powers = len(scores), np.array([scores, scores**2]).T
    first = _splits(n, n_first, resamples) @ powers
    (mean_a, noise_a), (mean_b, noise_b) = (
        (sums[:, 0] / size, (sums[:, 1] - sums[:, 0] ** 2 / size).clip(0) / size / (size - 1))
        for sums, size in ((first, n_first), (powers.sum(axis=0) - first, n - n_first))
    )
    t = (mean_a - mean_b) / np.sqrt(noise_a + noise_b + 1e-9)
    slack = 1e-6 * (1 + abs(t[0]))  # so that splits which tie in exact arithmetic tie here too
    return min(1.0, 2 * float(min((t >= t[0] - slack).mean(), (t <= t[0] + slack).mean())))


@lru_cache(maxsize=4)
def _splits(n: int, n_first: int, resamples: int) -> Array:
    """Each row marks the scores of the first group. The first row is the split that was seen."""
    if math.comb(n, n_first) <= resamples:
        chosen = np.array(list(combinations(range(n), n_first)))
        splits = np.zeros((len(chosen), n))
        np.put_along_axis(splits, chosen, 1, axis=1)
        return splits
    splits = np.tile(np.arange(n) < n_first, (resamples + 1, 1)).astype(float)
    np.random.default_rng(0).permuted(splits[1:], axis=1, out=splits[1:])
    return splits


def can_reject(n_a: int, n_b: int, family: int) -> bool:
    """Whether the least p that so many seeds allow would survive Holm's correction."""
    return min(n_a, n_b) > 1 and 2 * family / ALPHA < math.comb(n_a + n_b, n_a)


def seeds_needed(a: Array, b: Array, family: int = 1) -> float:
    """Seeds an arm for 80% power after Holm's correction, if the observed effect is the true one.

    NaN if that is more than MOST_SEEDS.
    """
    gap, spread = abs(a.mean() - b.mean()), math.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2)
    if gap <= 1e-3 * spread or gap == 0:
        return math.nan
    effect, tail = min(gap / (spread or 1e-300), 10), ALPHA / family / 2
    fewest = next(n for n in range(2, 99) if can_reject(n, n, family))
    # The normal approximation falls a few seeds short of the t test's need.
    rough = 2 * (special.ndtri([1 - tail, 0.8]).sum() / effect) ** 2
    sizes = max(fewest, int(rough)) + np.arange(12)
    freedom = 2 * sizes - 2
    misses = special.nctdtr(
        freedom, effect * np.sqrt(sizes / 2), special.stdtrit(freedom, 1 - tail)
    )
    needed = sizes[np.argmax(~(misses > 0.2))]
    return float(needed) if needed <= MOST_SEEDS else math.nan


def holm(p_values: Sequence[float]) -> Array:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    steps = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(steps).clip(max=1)
    return adjusted
