"""Measurements that change no update."""

import math
from typing import NamedTuple

import numpy as np

from rl.core import Array, Clock
from rl.jit import optional, part
from rl.jit.vector import copy


@part
class GradientCosine(NamedTuple):
    """Between the gradients of successive updates: 1 if they point the same way."""

    last: Array  # empty if it is not measured
    sums: Array  # of 1, and of the cosines

    @optional
    def add(self, now: Array) -> None:
        lengths = math.sqrt(float(np.dot(now, now)) * float(np.dot(self.last, self.last)))
        if 0 < lengths < math.inf:
            self.sums[0] += 1
            self.sums[1] += np.dot(now, self.last) / lengths
        copy(now, self.last)

    def scalars(self, clock: Clock) -> dict[str, float]:
        n, total = self.sums.tolist()
        self.sums.fill(0)
        return {"train/gradient_cosine": total / n} if n else {}


def gradient_cosine(n_weights: int) -> GradientCosine:
    return GradientCosine(np.zeros(n_weights, np.float32), np.zeros(2))
