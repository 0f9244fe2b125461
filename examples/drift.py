"""A compiled task: keep a drifting point between two walls."""

from typing import NamedTuple

import numpy as np

from rl.core import Array, NonNegative, Spec
from rl.jit import part


@part
class Drift(NamedTuple):
    position: Array  # whatever changes lives in an array
    noise: float
    rng: np.random.Generator

    @property
    def spec(self) -> Spec:
        return Spec(n_actions=2, shape=(1,), low=-1, high=1)

    def reset(self) -> Array:
        self.position[0] = 0.0
        return self.position.astype(np.float32)

    def step(self, action: int) -> tuple[Array, float, bool, bool]:
        self.position[0] += 0.2 * (2 * action - 1) + self.noise * self.rng.standard_normal()
        return self.position.astype(np.float32), 1.0, abs(self.position[0]) > 1, False


def drift(rng: np.random.Generator, noise: NonNegative) -> Drift:
    return Drift(np.zeros(1), noise, rng)
