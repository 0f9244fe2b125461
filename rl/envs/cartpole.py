"""Balance a pole on a cart, with the dynamics of Gymnasium's CartPole-v1.

Actions push left or right. Each step pays 1, until the pole leans past 12° or the cart leaves
the track.
"""

import math
from typing import NamedTuple

import numpy as np

from rl.core import Array, Finite, Positive, Spec
from rl.jit import part

DT, MAX_X, MAX_ANGLE = 0.02, 2.4, math.radians(12)


@part
class CartPole(NamedTuple):
    state: Array  # position, velocity, angle, angular velocity
    rng: np.random.Generator
    gravity: float
    force: float
    pole_mass: float
    total_mass: float
    half_length: float

    @property
    def twin(self) -> str:
        return "CartPole-v1"

    @property
    def spec(self) -> Spec:
        high = np.array([MAX_X, 3.0, MAX_ANGLE, 2.0])
        return Spec(2, shape=(4,), low=-high, high=high)

    def returns(self, steps: int) -> tuple[float, float]:
        """Their bounds, within so many steps."""
        return 1, steps

    def reset(self) -> Array:
        for i in range(4):
            self.state[i] = -0.05 + 0.1 * self.rng.random()
        return self.state.astype(np.float32)

    def step(self, action: int) -> tuple[Array, float, bool, bool]:
        s = self.state
        x, speed, angle, spin = s[0], s[1], s[2], s[3]
        sin, cos = math.sin(angle), math.cos(angle)
        force = self.force if action == 1 else -self.force
        push = (force + self.pole_mass * self.half_length * spin**2 * sin) / self.total_mass
        inertia = self.half_length * (4 / 3 - self.pole_mass * cos**2 / self.total_mass)
        spin_change = (self.gravity * sin - cos * push) / inertia
        speed_change = (
            push - self.pole_mass * self.half_length * spin_change * cos / self.total_mass
        )
        s[0], s[1] = x + DT * speed, speed + DT * speed_change
        s[2], s[3] = angle + DT * spin, spin + DT * spin_change
        return s.astype(np.float32), 1.0, abs(s[0]) > MAX_X or abs(s[2]) > MAX_ANGLE, False


def cartpole(
    rng: np.random.Generator,
    gravity: Finite = 9.8,
    force: Finite = 10.0,
    cart_mass: Positive = 1.0,
    pole_mass: Positive = 0.1,
    pole_length: Positive = 1.0,
) -> CartPole:
    constants = gravity, force, pole_mass, cart_mass + pole_mass, pole_length / 2
    return CartPole(np.zeros(4), rng, *map(float, constants))
