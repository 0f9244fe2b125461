"""Swing a two-link arm above a line, with the dynamics of Gymnasium's Acrobot-v1.

Actions apply a torque of -1, 0 or 1 at the elbow. Each step costs 1, but for the one that
reaches the line. Both links have unit mass, length and inertia, and balance at their middle.
"""

import math
from typing import NamedTuple

import numpy as np

from rl.core import Array, Finite, Spec
from rl.jit import kernel, part

DT = 0.2
MAX_SPINS = (4 * math.pi, 9 * math.pi)


@kernel
def _rates(state: Array, rates: Array, dt: float, torque: float, gravity: float) -> Array:
    """The derivative at `state + dt * rates`."""
    shoulder, elbow = state[0] + dt * rates[0], state[1] + dt * rates[1]
    spin1, spin2 = state[2] + dt * rates[2], state[3] + dt * rates[3]
    sin, cos = math.sin(elbow), math.cos(elbow)
    inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
    weight = 0.5 * gravity * math.sin(shoulder + elbow)
    load = 1.5 * gravity * math.sin(shoulder) + weight - spin2 * (0.5 * spin2 + spin1) * sin
    drive = torque + coupling / inertia * load - 0.5 * spin1**2 * sin - weight
    change2 = drive / (1.25 - coupling**2 / inertia)
    return np.array((spin1, spin2, -(coupling * change2 + load) / inertia, change2))


@part
class Acrobot(NamedTuple):
    state: Array  # the angles of shoulder and elbow, then their velocities
    rng: np.random.Generator
    gravity: float
    torque: float

    @property
    def twin(self) -> str:
        return "Acrobot-v1"

    @property
    def spec(self) -> Spec:
        high = np.array([1, 1, 1, 1, *MAX_SPINS])
        return Spec(3, shape=(6,), low=-high, high=high)

    def returns(self, steps: int) -> tuple[float, float]:
        """Their bounds, within so many steps."""
        return -steps, 0

    def reset(self) -> Array:
        for i in range(4):
            self.state[i] = -0.1 + 0.2 * self.rng.random()
        return self.observe()

    def step(self, action: int) -> tuple[Array, float, bool, bool]:
        s, torque = self.state, (action - 1.0) * self.torque
        k1 = _rates(s, s, 0.0, torque, self.gravity)  # fourth-order Runge-Kutta
        k2 = _rates(s, k1, DT / 2, torque, self.gravity)
        k3 = _rates(s, k2, DT / 2, torque, self.gravity)
        k4 = _rates(s, k3, DT, torque, self.gravity)
        for i in range(4):
            s[i] += DT / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i])
        for i in range(2):
            s[i] = (s[i] + math.pi) % math.tau - math.pi
            s[i + 2] = min(max(s[i + 2], -MAX_SPINS[i]), MAX_SPINS[i])
        above = -math.cos(s[0]) - math.cos(s[0] + s[1]) > 1
        return self.observe(), 0.0 if above else -1.0, above, False

    def observe(self) -> Array:
        s = self.state
        angles = math.cos(s[0]), math.sin(s[0]), math.cos(s[1]), math.sin(s[1])
        return np.array((angles[0], angles[1], angles[2], angles[3], s[2], s[3]), np.float32)


def acrobot(rng: np.random.Generator, gravity: Finite = 9.8, torque: Finite = 1.0) -> Acrobot:
    return Acrobot(np.zeros(4), rng, float(gravity), float(torque))
