"""What an agent adds up between two log points."""

from typing import NamedTuple

import numpy as np

from rl.core import Array
from rl.jit import part


@part
class Tally(NamedTuple):
    sums: Array  # updates, loss, predicted value

    def add(self, loss: float, q: float) -> None:
        self.sums[0] += 1
        self.sums[1] += loss
        self.sums[2] += q

    def scalars(self, epsilon: float) -> dict[str, float]:
        n, loss, q = self.sums.tolist()
        self.sums.fill(0)
        means = {"train/loss": loss / n, "train/q_mean": q / n} if n else {}
        return {"train/epsilon": epsilon, **means}


def tally() -> Tally:
    return Tally(np.zeros(3))
