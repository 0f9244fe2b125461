"""Tasks with known answers or chosen faults."""

import os
import random
import signal
import threading
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

from rl.core import Spec
from rl.jit import part


class Counter:
    """Counts its steps. Actions change nothing; the reward for reaching n is n."""

    spec = Spec(n_actions=4, sizes=(10,))

    def reset(self):
        self.n = 0
        return 0

    def step(self, action):
        self.n += 1
        return self.n, self.n, False, False


@part
class CompiledLiar(NamedTuple):
    state: int = -1
    spec = Spec(n_actions=1, sizes=(2,))

    def reset(self):
        return self.state

    def step(self, action):
        return 0, 0.0, True, False


class Blind(Counter):
    spec = Spec(n_actions=1, shape=(1,))

    def reset(self):
        return [np.nan]

    def step(self, action):
        return [0.0], 0.0, True, False


class Faulty:
    """Goes wrong in the run whose first random number is among `doomed`, until a file exists."""

    spec = Spec(n_actions=2, sizes=(1,))

    def __init__(self, rng, fault, seeds):
        self.fault = fault
        self.doomed = rng.random() in [np.random.default_rng([0, seed]).random() for seed in seeds]

    def reset(self):
        return 0

    def step(self, action):
        if self.doomed and not Path("mended").exists():
            if self.fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.fault == "raise":
                raise RuntimeError("the wheel fell off")
            return 0, float("nan"), False, False
        return 0, action, True, False


class Loop(gymnasium.Env):
    """One state and a reward of 1. It has no time limit of its own."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def __init__(self, ends=False):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, self.ends, False, {}


class GymCounter(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(10), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.inner = Counter()
        return self.inner.reset(), {}

    def step(self, action):
        return *self.inner.step(action), {}


class Cue(gymnasium.Env):
    """Shows one of two observations from any space, and pays for the action that names it."""

    action_space = spaces.Discrete(2, start=5)

    def __init__(self, space):
        self.observation_space = SPACES[space]
        self.observation_space.seed(3)
        self.cues = [self.observation_space.sample() for _ in range(2)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cues[self.cue], {}

    def step(self, action):
        return self.cues[0], float(action == 5 + self.cue), True, False, {}


class Forgetful(gymnasium.Env, EzPickle):
    """Pickles as Box2D's envs do, without its state, and draws from a global generator."""

    observation_space, action_space = spaces.Discrete(50), spaces.Discrete(2)

    def __init__(self):
        EzPickle.__init__(self)
        self.n, self.simulator = 0, threading.Lock()

    def reset(self, *, seed=None, options=None):
        self.n = 0
        return 0, {}

    def step(self, action):
        self.n += 1
        return self.n, random.random() + action, self.n == 49, False, {}


BOX = spaces.Box(-1, 1, (3,))
SPACES = {
    "box": BOX,
    "discrete": spaces.Discrete(40, start=-7),
    "multi": spaces.MultiDiscrete([9, 9], start=[1, -3]),
    "tuple": spaces.Tuple([spaces.Discrete(9), BOX]),
    "dict": spaces.Dict(a=spaces.Discrete(9), b=spaces.Tuple([spaces.Discrete(7)])),
    "image": spaces.Box(0, 255, (20, 20, 3), np.uint8),
}
for env in Loop, GymCounter, Cue, Forgetful:
    gymnasium.register(f"probe/{env.__name__}-v0", env)
