"""Rock a weak car out of a valley, with the dynamics of Gymnasium's MountainCar-v0.

Actions push left, coast or push right. Each step costs 1, until the car reaches the flag.
"""

import math
from typing import NamedTuple

import numpy as np

from rl.core import Array, Finite, Spec
from rl.jit import part

LEFT, FLAG, RIGHT, MAX_SPEED = -1.2, 0.5, 0.6, 0.07


@part
class MountainCar(NamedTuple):
    state: Array  # position, velocity
    rng: np.random.Generator
    gravity: float
    force: float

    @property
    def twin(self) -> str:
        return "MountainCar-v0"

    @property
    def spec(self) -> Spec:
        return Spec(3, shape=(2,), low=[LEFT, -MAX_SPEED], high=[RIGHT, MAX_SPEED])

    def returns(self, steps: int) -> tuple[float, float]:
        """Their bounds, within so many steps."""
        return -steps, 0

    def reset(self) -> Array:
        self.state[0], self.state[1] = -0.6 + 0.2 * self.rng.random(), 0.0
        return self.state.astype(np.float32)

    def step(self, action: int) -> tuple[Array, float, bool, bool]:
        x, speed = self.state[0], self.state[1]
        speed += (action - 1) * self.force - self.gravity * math.cos(3 * x)
        speed = min(max(speed, -MAX_SPEED), MAX_SPEED)
        x = min(max(x + speed, LEFT), RIGHT)
        if x == LEFT and speed < 0:
            speed = 0.0
        self.state[0], self.state[1] = x, speed
        return self.state.astype(np.float32), -1.0, x >= FLAG and speed >= 0, False


def mountain_car(
    rng: np.random.Generator, gravity: Finite = 0.0025, force: Finite = 0.001
) -> MountainCar:
    return MountainCar(np.zeros(2), rng, float(gravity), float(force))
