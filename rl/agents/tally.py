"""What an agent adds up between two log points."""

from typing import NamedTuple

import numpy as np

from rl.core import Array, Clock
from rl.jit import part


@part
class Tally(NamedTuple):
    sums: Array  # updates, loss, predicted value

    def add(self, loss: float, q: float) -> None:
        self.sums[0] += 1
        self.sums[1] += loss
        self.sums[2] += q

    def scalars(self, clock: Clock) -> dict[str, float]:
        n, loss, q = self.sums.tolist()
        self.sums.fill(0)
        return {"train/loss": loss / n, "train/q_mean": q / n} if n else {}


def tally() -> Tally:
    return Tally(np.zeros(3))
