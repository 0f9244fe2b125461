"""Parts of an agent as users write them, rightly and wrongly."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from torch import nn

from rl.agents.deep.config import dqn
from rl.agents.deep.targets import Munchausen
from rl.agents.table import Table, tabular
from rl.jit import part


@part
class Soft(NamedTuple):
    gaps: np.ndarray = np.zeros(64)

    def target(self, t):
        soft = np.log(np.exp(t.next_q).sum())
        self.gaps[1:] = self.gaps[:-1].copy()
        self.gaps[0] = soft - t.next_q.max()
        return t.reward + t.discount * soft

    def scalars(self, clock):
        return {"soft/gap": self.gaps.mean()}

    def histograms(self, clock):
        return {"soft/gaps": self.gaps}


@part
class SoftWithScipy(NamedTuple):
    def target(self, t):
        return t.reward + t.discount * logsumexp(t.next_q)


class PlainSoft:
    def __init__(self):
        self.rewards = deque(maxlen=10_000)

    def target(self, t):
        self.rewards.append(t.reward)
        return t.reward + t.discount * np.log(np.exp(t.next_q).sum())

    def scalars(self, clock):
        return {"soft/calls": len(self.rewards)}


class Delegating:
    def __init__(self):
        self.rules = {"mine": Munchausen(0.03, 0.9, -1.0).target}

    def target(self, t):
        return self.rules["mine"](t)


@part
class Editing(NamedTuple):
    def target(self, t):
        top, q = t.next_q.max(), t.next_q
        q -= top
        return t.reward + t.discount * (top + q.max())


@part
class Average(NamedTuple):
    def target(self, t):
        return t.reward + t.discount * t.next_q.mean()


@part
class WrongFarOut(NamedTuple):
    def loss(self, error):
        if abs(error) < 10:
            return error**2 / 2, error
        return 10 * abs(error) - 50, np.sign(error)


class Offset:
    width, updates = 1, 0

    def values(self, z):
        return z[:, 0] + self.updates

    def loss(self, z, reward, discount, next_z):
        self.updates += 1
        errors = z - (reward + discount * next_z[:, 0])[:, None]
        return errors[:, 0] ** 2, 2 * errors


class Warming(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += self.training
        return super().forward(x) * (1 + self.calls / 10)


@part
class Squared(NamedTuple):
    factor: float = 2.0

    def loss(self, error):
        return error**2, self.factor * error


@part
class Ensemble(NamedTuple):
    width: int = 3
    factor: float = 2.0

    def values(self, z):
        return z.sum(axis=1) / self.width

    def loss(self, z, reward, discount, next_z):
        errors = z - (reward.reshape(-1, 1) + discount.reshape(-1, 1) * next_z)
        return (errors**2).sum(axis=1), self.factor * errors


@part
class Ranked(NamedTuple):
    def policy(self, values, clock):
        return np.argsort(np.argsort(values)) + 1.0


@part
class Sticky(NamedTuple):
    last: np.ndarray = np.zeros(1, np.int64)

    def act(self, values, clock):
        self.last[0] = (self.last[0] + (clock.step % 5 == 0)) % len(values)
        return self.last[0]


class Noisy(nn.Linear):
    """Noisy only in train mode, with noise that cannot be compiled."""

    def forward(self, x):
        return super().forward(x) + self.training * 100 * torch.randn(len(x), self.out_features)


def tied(in_features, out_features):
    layer = nn.Linear(in_features, in_features)
    return nn.Sequential(layer, nn.Tanh(), layer, nn.Linear(in_features, out_features))


def normed(in_features, out_features):
    layers = nn.Linear(in_features, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, out_features)
    return nn.Sequential(*layers)


def halved(spec, rng, budget, device, lr, **keys):
    return dqn(spec, rng, budget, device, lr=lr / 2, **keys)


@tabular
class Typo(NamedTuple):
    table: Table

    def act(self, obs, clock):
        return self.table.explore(self.table.valus(obs), clock)

    def learn(self, t, clock):
        pass


class Silent:
    def target(self, t):
        pass


@part
class Decaying(NamedTuple):
    chance: float = 1.0

    def act(self, values, clock):
        self.chance *= 0.99
        return 0
