"""Balance a pole on a cart, with the dynamics of Gymnasium's CartPole-v1.

Actions push left or right. Each step pays 1, until the pole leans past 12° or the cart leaves
the track.
"""

import math
from typing import NamedTuple

import numpy as np

from rl.core import Array, Spec
from rl.jit import part

GRAVITY, FORCE, DT = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
MAX_X, MAX_ANGLE = 2.4, math.radians(12)


@part
class CartPole(NamedTuple):
    state: Array  # position, velocity, angle, angular velocity
    rng: np.random.Generator

    @property
    def twin(self) -> str:
        return "CartPole-v1"

    @property
    def spec(self) -> Spec:
        high = np.array([MAX_X, 3.0, MAX_ANGLE, 2.0])
        return Spec(2, shape=(4,), low=-high, high=high)

    def reset(self) -> Array:
        for i in range(4):
            self.state[i] = -0.05 + 0.1 * self.rng.random()
        return self.state.astype(np.float32)

    def step(self, action: int) -> tuple[Array, float, bool, bool]:
        s = self.state
        x, speed, angle, spin = s[0], s[1], s[2], s[3]
        sin, cos = math.sin(angle), math.cos(angle)
        force = FORCE if action == 1 else -FORCE
        push = (force + POLE_MASS * HALF_LENGTH * spin**2 * sin) / TOTAL_MASS
        inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS)
        spin_change = (GRAVITY * sin - cos * push) / inertia
        speed_change = push - POLE_MASS * HALF_LENGTH * spin_change * cos / TOTAL_MASS
        s[0], s[1] = x + DT * speed, speed + DT * speed_change
        s[2], s[3] = angle + DT * spin, spin + DT * spin_change
        return s.astype(np.float32), 1.0, abs(s[0]) > MAX_X or abs(s[2]) > MAX_ANGLE, False


def cartpole(rng: np.random.Generator) -> CartPole:
    return CartPole(np.zeros(4), rng)
