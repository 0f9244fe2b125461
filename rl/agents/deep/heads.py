"""Heads: what a network's outputs for one action mean, and the loss that trains them."""

from typing import NamedTuple, Protocol

import numpy as np

from rl.agents.deep.losses import Loss
from rl.core import Array, Clock
from rl.jit import kernel, part, reordering_kernel
from rl.jit.vector import Doubles, Matrix, borrowed, dot, exp, f32, flat, mean, total

ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)


class Head(Protocol):
    """Each `z` is a float32 array with `width` outputs in a row."""

    @property
    def width(self) -> int: ...

    def values(self, z: Array) -> Array:
        """The action value that each row stands for."""

    def loss(self, z: Array, reward: Array, discount: Array, next_z: Array) -> tuple[Array, Array]:
        """Each row's loss against reward + discount × next_z, and its gradient at z."""


@part
class Mean(NamedTuple):
    """One output: the action value itself."""

    measure: Loss
    width: int = 1

    def values(self, z: Array) -> Array:
        return flat(z)

    def loss(
        self, z: Array, reward: Array, discount: Array, next_z: Array
    ) -> tuple[Doubles, Matrix]:
        losses, gradient = np.empty(len(z)), np.empty(z.shape, z.dtype)
        for i in range(len(z)):
            error = z[i, 0] - (reward[i] + discount[i] * next_z[i, 0])
            losses[i], gradient[i, 0] = self.measure.loss(error)
        return losses, gradient


@part
class Categorical(NamedTuple):
    """C51: the logits of returns on a fixed support (Bellemare et al. 2017)."""

    support: Array
    width: int
    grows: bool  # the support is only a guess, and widens to hold a target that lies outside
    counts: Array  # of targets, and of those outside

    def values(self, z: Array) -> Array:
        return _expectations(z, self.support)

    def loss(self, z: Array, reward: Array, discount: Array, next_z: Array) -> tuple[Array, Array]:
        self.check_support(reward + discount * self.values(next_z))
        masses = _project(_softmax(next_z)[0], reward, discount, self.support)
        return _cross_entropy(z, masses)

    def check_support(self, means: Array) -> None:
        low, high = self.support[0], self.support[-1]
        gap = (high - low) / (self.width - 1)
        outside = ((means < low - gap) | (means > high + gap)).sum()
        self.counts[0], self.counts[1] = self.counts[0] + len(means), self.counts[1] + outside
        if outside and self.grows:
            self.support[:] = np.linspace(min(low, means.min()), max(high, means.max()), self.width)

    def scalars(self, clock: Clock) -> dict[str, float]:
        n, outside = self.counts.tolist()
        self.counts.fill(0)
        return {"train/outside_support": outside / n} if n else {}


@kernel
def _softmax(z: Array) -> tuple[Array, Array]:
    """Also the logarithm's other term: log p = z − that."""
    p = np.empty_like(z)
    return p, _fill_softmax(z, p)


@kernel
def _fill_softmax(z: Array, p: Array) -> Array:
    z, p, sums, tops = borrowed(z), borrowed(p), np.empty(len(z), f32), np.empty(len(z), f32)
    for i in range(len(z)):
        tops[i] = _top(z[i])
        for j in range(z.shape[1]):
            p[i, j] = z[i, j] - tops[i]
    every = flat(p)
    for k in range(len(every)):
        every[k] = exp(every[k])
    for i in range(len(z)):
        sums[i] = total(p[i])
        for j in range(z.shape[1]):
            p[i, j] *= ONE / sums[i]
    return tops + np.log(sums)


@reordering_kernel
def _top(x: Array) -> f32:
    top = x[0]
    for i in range(len(x)):
        top = x[i] if x[i] > top else top
    return top


@kernel
def _expectations(z: Array, support: Array) -> Array:
    p, means = _softmax(z)[0], np.empty(len(z), f32)
    for i in range(len(z)):
        means[i] = dot(p[i], support)
    return means


@kernel
def _project(p: Array, reward: Array, discount: Array, support: Array) -> Array:
    """Each shifted atom's mass goes to its two neighbours on the support."""
    masses, last = np.zeros_like(p), len(support) - 1
    low, gap = float(support[0]), (float(support[-1]) - float(support[0])) / last
    for j in range(len(support)):
        for i in range(len(p)):
            place = (reward[i] + discount[i] * (low + j * gap) - low) * (1 / gap)
            if np.isnan(place):
                raise FloatingPointError("the targets are no longer finite")
            place = min(max(place, 0.0), last)
            below = min(int(place), last - 1)
            masses[i, below] += p[i, j] * (below + 1 - place)
            masses[i, below + 1] += p[i, j] * (place - below)
    return masses


@kernel
def _cross_entropy(z: Array, masses: Array) -> tuple[Array, Array]:
    (p, normalizers), losses = _softmax(z), np.empty(len(z))
    for i in range(len(z)):
        losses[i] = normalizers[i] - dot(masses[i], z[i])
    return losses, p - masses


@part
class Quantile(NamedTuple):
    """QR-DQN: evenly spaced quantiles of the return (Dabney et al. 2018)."""

    width: int

    def values(self, z: Array) -> Array:
        return _means(z)

    def loss(self, z: Array, reward: Array, discount: Array, next_z: Array) -> tuple[Array, Array]:
        return _quantile_huber(z, reward, discount, next_z)


@kernel
def _means(z: Array) -> Array:
    means = np.empty(len(z), f32)
    for i in range(len(z)):
        means[i] = mean(z[i])
    return means


@kernel
def _quantile_huber(z: Array, reward: Array, discount: Array, next_z: Array) -> tuple[Array, Array]:
    """Σₖ meanⱼ |τₖ − 1(u < 0)| Huber(u), with u = targetⱼ − zₖ and κ = 1."""
    n, width = z.shape
    # The batch is the innermost axis, which fills whole vectors.
    quantiles, targets = z.T.copy(), next_z.T.copy()
    for j in range(width):
        for i in range(n):
            targets[j, i] = reward[i] + discount[i] * targets[j, i]
    losses, slopes = np.zeros(n, f32), np.zeros((width, n), f32)
    for k in range(width):
        level = f32((k + 0.5) / width)
        for j in range(width):
            for i in range(n):
                u = targets[j, i] - quantiles[k, i]
                clipped = -ONE if u < -ONE else ONE if u > ONE else u
                pull = clipped * (ONE - level if u < ZERO else level)
                losses[i] += pull * (u - HALF * clipped)
                slopes[k, i] -= pull
    return losses.astype(np.float64) / width, slopes.T.copy() / f32(width)
