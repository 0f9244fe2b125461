"""More of users' tasks, whose habits show only under a second seed, a wrapper or long play."""

import threading

import gymnasium
import numpy as np
from brought import register
from gymnasium import spaces

from rl.core import Spec


class OneStep(gymnasium.Env):
    """Pays 1 for naming the card that `reset` drew."""

    observation_space = action_space = spaces.Discrete(4)

    def step(self, action):
        return 0, float(action == self.card), True, False, {}


@register
class DefaultSeed(OneStep):
    def reset(self, seed=0, options=None):
        super().reset(seed=seed)
        self.card = int(self.np_random.integers(4))
        return self.card, {}


@register
class FaceDown(DefaultSeed):
    def reset(self, seed=None, options=None):
        return 0, super().reset(seed)[1]


class Peek(gymnasium.ObservationWrapper):
    def observation(self, obs):
        return self.unwrapped.card


@register
class DealtOnce(OneStep):
    def __init__(self):
        self.lock = threading.Lock()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.card = int(self.np_random.integers(4))
        return 0, {}


@register
class Curriculum(OneStep):
    episodes = 0

    def reset(self, *, seed=None, options=None):
        Curriculum.episodes += 1
        self.card = int(Curriculum.episodes > 100_000)
        return 0, {}


@register
class Counted(OneStep):
    episodes, card = 0, 1

    def reset(self, *, seed=None, options=None):
        Counted.episodes += 1
        return 0, {}


@register(limit=60)
class Hall(gymnasium.Env):
    """Only its far end is random."""

    observation_space, action_space = spaces.Discrete(30), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.rng, self.cell = np.random.default_rng(seed), 0
        return 0, {}

    def step(self, action):
        self.cell = max(0, self.cell + 2 * action - 1)
        done = self.cell == 29
        return self.cell, self.rng.random() if done else -1.0, done, False, {}


class Bump(gymnasium.Wrapper):
    """Answers a move into the wall itself."""

    def step(self, action):
        if action == 0 and self.unwrapped.cell == 0:
            return 0, 0.0, False, False, {}
        return self.env.step(action)


class OutOfBounds(gymnasium.Wrapper):
    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated or obs == 14, info


class Meter(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, low=-np.inf, high=np.inf):
        self.observation_space = spaces.Box(low, high, (1,))

    def show(self):
        return np.float32([self.x])


@register(limit=300)
class Stages(Meter):
    """A wrong action ends it. The right one changes halfway up its true range."""

    def __init__(self):
        super().__init__(0, 100)

    def reset(self, *, seed=None, options=None):
        self.x = 0.25
        return self.show(), {}

    def step(self, action):
        right = action == (self.x > 50)
        self.x = min(100, self.x + 0.5 * right)
        return self.show(), float(right), not right or self.x == 100, False, {}


@register
class Offset(Meter):
    """Each build has a zero of its own, far from the others'."""

    def __init__(self, blinded=False):
        super().__init__()
        self.zero, self.blinded = np.random.uniform(-50, 50), blinded

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.zero + self.np_random.choice([-1, 1]) * self.np_random.uniform(0.5, 1)
        self.x = np.inf if self.blinded and self.x > self.zero + 0.9 else self.x
        return self.show(), {}

    def step(self, action):
        return self.show(), float(action == (self.x > self.zero)), True, False, {}


@register
class CashIn(Meter):
    """Action 0 adds one to a pile that is lost past 30, and action 1 takes it."""

    def reset(self, *, seed=None, options=None):
        self.x = 0
        return self.show(), {}

    def step(self, action):
        self.x += action == 0
        return self.show(), float(action * self.x), action == 1 or self.x > 30, False, {}


@register
class Trap(gymnasium.Env):
    """In the second state, the illegal action would pay 100 and the legal one pays 1."""

    observation_space = action_space = spaces.Discrete(2)

    def __init__(self, where, forbidden=0, allowed=1):
        self.where, self.masks = where, [[allowed, allowed], [allowed, forbidden]]
        if where == "obs":
            mask = spaces.MultiBinary(2)
            self.observation_space = spaces.Dict(state=spaces.Discrete(2), action_mask=mask)

    def show(self):
        mask = {"action_mask": np.array(self.masks[self.state])}
        if self.where == "obs":
            return {"state": self.state, **mask}, {}
        return self.state, mask if self.where == "info" or self.state else {}

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return self.show()

    def step(self, action):
        last, self.state = self.state == 1, 1
        obs, info = self.show()
        return obs, last * (1 + 99 * action), last, False, info


class Slotted:
    __slots__ = "rng", "spec"

    def __init__(self, rng):
        self.rng, self.spec = rng, Spec(1, sizes=(1,))

    def reset(self):
        return 0

    def step(self, action):
        return 0, self.rng.random(), True, False


@register
class Jackpot(gymnasium.Env):
    """Pays nothing until it has been played for longer than a trial."""

    observation_space = action_space = spaces.Discrete(1)
    played = 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.played += 1
        return 0, 50.0 * (self.played > 2000), True, False, {}
