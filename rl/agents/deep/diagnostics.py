"""Measurements that change no update."""

import math
from typing import NamedTuple

import numpy as np

from rl.core import Array, Clock
from rl.jit import part


@part
class UpdateCorrelation(NamedTuple):
    """Between the mean TD errors of successive updates."""

    last: Array  # d′
    sums: Array  # of 1, d, d′, d², d′² and d d′

    def add(self, now: float) -> None:
        last, self.last[0] = self.last[0], now
        if not math.isnan(last):
            for i, term in enumerate((1.0, now, last, now * now, last * last, now * last)):
                self.sums[i] += term

    def scalars(self, clock: Clock) -> dict[str, float]:
        n, x, y, xx, yy, xy = self.sums.tolist()
        self.sums.fill(0)
        spread = (n * xx - x * x) * (n * yy - y * y)
        if n > 2 and 0 < spread < math.inf:
            return {"train/update_correlation": (n * xy - x * y) / math.sqrt(spread)}
        return {}


def update_correlation() -> UpdateCorrelation:
    return UpdateCorrelation(np.full(1, np.nan), np.zeros(6))
