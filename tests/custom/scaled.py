"""Tasks whose values come in awkward ranges."""

import gymnasium
import numpy as np
from brought import register
from gymnasium import spaces


@register(limit=100)
class Dock(gymnasium.Env):
    """Stop a cart at 0. Its position and speed lie in -1 to 1, and are shown in other units."""

    def __init__(self, scale=(1, 1), shift=0, slack=1, cost=1.0):
        self.cost = cost
        self.shown = lambda x: np.float32(np.multiply(x, scale) + shift)
        self.observation_space = spaces.Box(self.shown(-slack), self.shown(slack))
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.v = self.np_random.uniform(-0.9, 0.9), 0.0
        return self.shown([self.x, self.v]), {}

    def step(self, action):
        self.v = min(max(self.v + 0.1 * (action - 1), -1), 1)
        self.x += 0.07 * self.v
        if abs(self.x) > 1:
            self.x, self.v = self.x / abs(self.x), 0.0
        docked = abs(self.x) < 0.1 and abs(self.v) < 0.15
        return self.shown([self.x, self.v]), -self.cost, docked, False, {}


@register(limit=20)
class Beacon(gymnasium.Env):
    """Shows the time, and a signal that is faint wherever random play goes, or a one-hot code."""

    action_space = spaces.Discrete(2)

    def __init__(self, top=1.0, codes=0):
        self.codes, self.observation_space = codes, spaces.Box(0, top, (1 + (codes or 1),))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.t += 1
        rest = np.eye(self.codes)[self.t % self.codes] if self.codes else [1e-8 * self.t]
        return np.float32([self.t / 21, *rest]), 0.0, False, False, {}
