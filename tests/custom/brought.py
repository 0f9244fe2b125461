"""Tasks as users bring them, each with one habit that a harness can get wrong."""

import itertools
import random
import threading
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

from rl.agents.table import Table, tabular
from rl.core import Spec
from rl.jit import part


def register(cls=None, limit=None):
    def add(made):
        gymnasium.register(made.__name__, made, max_episode_steps=limit)
        return made

    return add(cls) if cls else add


# Tasks that are drawn when they are built, or change.


class Bandit:
    def __init__(self, rng, drift: float = 0.0):
        self.spec, self.rng, self.drift = Spec(8, sizes=(1,)), rng, drift
        self.payouts = rng.normal(size=8)

    def reset(self):
        return 0

    def step(self, action):
        self.payouts = self.payouts + self.drift
        return 0, self.payouts[action], True, False


@part
class CompiledBandit(NamedTuple):
    payouts: np.ndarray
    spec = Spec(8, sizes=(1,))

    def reset(self):
        return 0

    def step(self, action):
        return 0, self.payouts[action], True, False


def compiled_bandit(rng):
    return CompiledBandit(rng.normal(size=8))


@register(limit=40)
class Lock(gymnasium.Env):
    """Each press costs 1, and the right four in a row open it."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(4)

    def __init__(self, drawn="random", handle=False):
        self.drawn, self.code = drawn, None
        self.handle = threading.Lock() if handle else None
        if drawn == "random":
            self.code = [random.randrange(4) for _ in range(4)]
        elif drawn == "entropy":
            self.code = self.np_random.integers(4, size=4)
        elif drawn == "hidden":
            self.handle, self.code = Sealed(random.SystemRandom().choices(range(4), k=4)), ()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.code is None or (self.drawn == "seed" and seed is not None):
            self.code = self.np_random.integers(4, size=4)
        self.right = 0
        return 0, {}

    def step(self, action):
        code = self.handle.code if self.drawn == "hidden" else self.code
        self.right += int(action == code[self.right])
        return self.right, -1.0, self.right == 4, False, {}


class Sealed:
    def __init__(self, code):
        self.code, self.lock = code, threading.Lock()


@register
class Quiz(gymnasium.Env):
    """One question an episode, shown in one of many ways. The right answer pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, shown):
        self.shown, self.observation_space = shown, QUESTIONS[shown][0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer = int(self.np_random.integers(2))
        self.obs = QUESTIONS[self.shown][1](self.answer, self.np_random)
        return self.obs, {}

    def step(self, action):
        return self.obs, float(action == self.answer), True, False, {}


def picture(answer, rng, value=255):
    image = np.zeros((10, 10, 3), np.uint8)
    image[rng.integers(10), 5 * answer + rng.integers(5)] = value
    return image


QUESTIONS = {
    "reading": (spaces.Box(0, 200, (1,)), lambda a, rng: np.float32([90 + 20 * a])),
    "unbounded": (spaces.Box(-np.inf, np.inf, (1,)), lambda a, r: 4 + 5 * a + 3 * r.random(1)),
    "loose": (spaces.Box(-1000, 1000, (1,)), lambda a, r: 4 + 5 * a + 3 * r.random(1)),
    "understated": (spaces.Box(0, 1, (1,)), lambda a, r: 4 + 5 * a + 3 * r.random(1)),
    "large": (spaces.Box(-np.inf, np.inf, (1,)), lambda a, r: 9000 + 5 * a + r.random(1)),
    "parity": (spaces.Box(0, 19, (2,), int), lambda a, r: 2 * r.integers(10, size=2) + a),
    "float_parity": (spaces.Box(0, 19, (1,)), lambda a, r: 2.0 * r.integers(10, size=1) + a),
    "wide_parity": (spaces.Box(0, 999, (3,), int), lambda a, r: 2 * r.integers(2, size=3) + a),
    "bits": (spaces.MultiBinary(12), lambda a, r: np.int8([a] * 11 + [r.integers(2)])),
    "bytes": (spaces.Box(0, 255, (2,), np.uint8), lambda a, r: np.uint8([200 * a, 30])),
    "picture": (spaces.Box(0, 255, (10, 10, 3), np.uint8), picture),
    "codes": (spaces.Box(0, 255, (10, 10, 3), np.uint8), lambda a, r: picture(a, r, 8)),
    "turned": (spaces.Box(0, 255, (3, 10, 10), np.uint8), picture),
    "camera": (
        spaces.Dict(noise=spaces.Box(0, 255, (6, 6), np.uint8), sign=spaces.Box(-1, 1, (1,))),
        lambda a, r: {"noise": r.integers(256, size=(6, 6), dtype=np.uint8), "sign": [2.0 * a - 1]},
    ),
    "sentence": (
        spaces.Dict(words=spaces.Sequence(spaces.Discrete(9)), cue=spaces.Discrete(2)),
        lambda a, r: {"words": (1, 2), "cue": a},
    ),
}


class Shrink(gymnasium.ObservationWrapper):
    def observation(self, obs):
        return obs / 255


class Centre(gymnasium.ObservationWrapper):
    """A running mean of the user's own, without Gymnasium's switch to stop it."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space, self.total, self.n = spaces.Box(-20, 20, (1,)), 0.0, 0

    def observation(self, obs):
        self.total, self.n = self.total + obs, self.n + 1
        return obs - self.total / self.n


# Scores and time limits.


@register
class Points(gymnasium.Env):
    """Pays 7 a step. It ends after `steps`, or truncates there, and has a life for each three."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, steps=3, truncates=False):
        self.steps, self.truncates = steps, truncates

    def reset(self, *, seed=None, options=None):
        self.n = 0
        return 0, {}

    def step(self, action):
        self.n += 1
        last = self.n == self.steps
        return 0, 7.0, last and not self.truncates, last and self.truncates, {}


class Lives(gymnasium.Wrapper):
    """As Stable-Baselines3's EpisodicLifeEnv: a lost life ends the episode, and not the game."""

    over = True

    def reset(self, **options):
        return self.env.reset(**options) if self.over else (0, {})

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.over = terminated or truncated
        return obs, reward, terminated or self.unwrapped.n % 3 == 0, truncated, info


class Twice(gymnasium.Wrapper):
    def step(self, action):
        first = self.env.step(action)
        if first[2] or first[3]:
            return first
        obs, reward, *rest = self.env.step(action)
        return obs, first[1] + reward, *rest


# Tables that `step` does not follow.


@register(limit=100)
class Lake(FrozenLakeEnv):
    def __init__(self, twist):
        super().__init__(map_name="8x8", is_slippery=twist == "odds")
        self.twist, self.episodes = twist, 0

    def reset(self, **options):
        self.episodes += 1
        super().reset(**options)
        self.s = int(self.twist == "start")
        return self.s, {}

    def step(self, action):
        if self.twist == "odds" and self.np_random.random() < 0.5:
            _, self.s, reward, done = self.P[self.s][action][1]
            return self.s, reward, done, False, {}
        obs, reward, *rest = super().step(action)
        richer = self.twist == "reward" or (self.twist == "late" and self.episodes > 1000)
        return obs, reward * 10 + (self.twist == "late") if richer else reward, *rest


class Tenfold(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 10 * reward


@register(limit=100)
def tenfold_lake():
    return Tenfold(FrozenLakeEnv(is_slippery=False))


# Masks.


@register(limit=20)
class Toll(gymnasium.Env):
    """Two steps, which cost 1 and then 5. In the second, action 1 is illegal, and would be free."""

    action_space = spaces.Discrete(2)

    def __init__(self, via="info", shown="state"):
        self.via, self.shown = via, shown
        space = spaces.Discrete(3) if shown == "state" else spaces.Box(-0.5, 2.5, (1,))
        in_obs = spaces.Dict(at=space, action_mask=spaces.MultiBinary(2))
        self.observation_space = in_obs if via == "obs" else space

    def mask(self):
        return np.int8([1, self.at != 1])

    def show(self):
        obs = self.at if self.shown == "state" else np.float32([self.at + 0.25])
        obs = {"at": obs, "action_mask": self.mask()} if self.via == "obs" else obs
        return obs, {"action_mask": self.mask()} if self.via == "info" else {}

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return self.show()

    def step(self, action):
        reward = (-1.0, -5.0)[self.at] if self.mask()[action] else 0.0
        self.at += int(self.mask()[action])
        obs, info = self.show()
        return obs, reward, self.at == 2, False, info


@register(limit=20)
class MethodToll(Toll):
    action_masks = Toll.mask


@register
class Fork(gymnasium.Env):
    """Either first action leads to state 1, where only that same action is then legal."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.started = False
        return 0, {"action_mask": [1, 1]}

    def step(self, action):
        done, self.started = self.started, True
        return 1, (4.0 * action - 1) * done, done, False, {"action_mask": np.eye(2)[action]}


class Careless:
    """An agent that knows nothing of masks."""

    def __init__(self, spec, rng):
        self.n, self.rng = spec.n_actions, rng

    def q_values(self, obs):
        return np.zeros(self.n)

    def act(self, obs, clock):
        return self.rng.integers(self.n)

    def learn(self, t, clock):
        pass


# Chance.

SIMULATORS, HANDLES = {}, itertools.count()


@register(limit=30)
class Dice(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(6)
    goal_space = spaces.Tuple([spaces.Discrete(6)])

    def __init__(self, source):
        self.source, self.own, self.handle = source, np.random.default_rng(), 0
        if source == "handle":
            self.handle = next(HANDLES)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.source == "reseeded":
            self.own = np.random.default_rng(seed)
        SIMULATORS[self.handle] = 0
        return 0, {}

    def step(self, action):
        SIMULATORS[self.handle] += 1
        draws = {
            "space": self.observation_space.sample,
            "inner_space": lambda: self.goal_space.sample()[0],
            "own": lambda: self.own.integers(6),
            "reseeded": lambda: self.own.integers(6),
            "global": lambda: np.random.randint(6),
            "system": lambda: random.SystemRandom().randrange(6),
            "shared": lambda: SIMULATORS[self.handle] % 6,
            "handle": lambda: SIMULATORS[self.handle] % 6,
        }
        face = draws[self.source]()
        return face, float(face == action), False, False, {}


@part
class NumbaDice(NamedTuple):
    unused: int = 0
    spec = Spec(2, sizes=(1,))

    def reset(self):
        return 0

    def step(self, action):
        return 0, np.random.random() + random.random(), True, False


@tabular
class NumbaGambler(NamedTuple):
    table: Table

    def act(self, obs, clock):
        return np.random.randint(0, 4)

    def learn(self, t, clock):
        self.table.update(self.table.q, t, 0.0, clock)


# The old API.


@register
class Old(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)

    def __init__(self, part):
        self.part = part
        if part == "signature":
            self.reset = lambda: np.zeros(2)

    def reset(self, **options):
        return np.zeros(2) if self.part == "reset" else (np.zeros(2), {})

    def step(self, action):
        return np.zeros(2), 0.0, True, {}


@register
class Classless:
    def __init__(self):
        self.observation_space = self.action_space = spaces.Discrete(2)


# One random MDP in three forms.


def draw_mdp(seed):
    """P[state][action] for each legal pair. State 5 is the end."""
    rng, table = np.random.default_rng(seed), {}
    for state in range(5):
        actions = range(3) if state == 0 else rng.choice(3, rng.integers(1, 4), replace=False)
        table[state] = {
            int(action): [
                (p, int(to), float(rng.integers(-2, 3)), to == 5)
                for p, to in zip((0.5, 0.25, 0.25), [*rng.choice(5, 2, replace=False), 5])
            ]
            for action in sorted(actions)
        }
    return table


class NativeMdp:
    spec = Spec(3, sizes=(6,))

    def __init__(self, rng, number):
        self.rng, self.P = rng, draw_mdp(number)
        self.initial_state_distrib = [0.2] * 5 + [0]

    def action_masks(self):
        return [action in self.P[self.at[0]] for action in range(3)]

    def reset(self):
        self.at = [int(self.rng.integers(5))]  # in a list, where a check cannot set it
        return self.at[0]

    def step(self, action):
        _, to, reward, done = self.P[self.at[0]][action][max(0, int(self.rng.random() * 4) - 1)]
        self.at = [to]
        return to, reward, done, False


@register(limit=200)
class GymMdp(gymnasium.Env):
    """As in Taxi, its table lists the illegal actions too."""

    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(3)

    def __init__(self, number):
        self.legal, self.initial_state_distrib = draw_mdp(number), [0.2] * 5 + [0]
        self.P = {
            s: {a: self.legal.get(s, {}).get(a, [(1.0, s, 9.0, False)]) for a in range(3)}
            for s in range(6)
        }

    def info(self):
        return {"action_mask": np.int8([a in self.legal.get(self.s, ()) for a in range(3)])}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = int(self.np_random.integers(5))
        return self.s, self.info()

    def step(self, action):
        outcome = max(0, int(self.np_random.random() * 4) - 1)
        _, self.s, reward, done = self.P[self.s][action][outcome]
        return self.s, reward, done, False, self.info()
