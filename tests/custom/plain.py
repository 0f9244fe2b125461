"""Agents as users write them."""

from typing import NamedTuple

import numpy as np

from rl import state
from rl.agents.deep.config import dqn
from rl.agents.schedule import CONSTANT
from rl.agents.table import Table, tabular


class Plain:
    def __init__(self, spec, tag: str = "mine/steps", nan: bool = False):
        self.tag, self.nan, self.q = tag, nan, np.zeros(spec.n_actions)

    def act(self, obs, clock):
        return 0

    def learn(self, t, clock):
        self.q[-1] = np.nan if self.nan else 0

    def q_values(self, obs):
        return self.q

    def scalars(self, clock):
        return {self.tag: clock.step}

    def state_dict(self):
        return {"q": self.q}

    def load_state_dict(self, saved):
        self.q = saved["q"]


@tabular
class Shadowed(NamedTuple):
    """Its values are in a second array."""

    table: Table
    visits: np.ndarray

    def q_values(self, obs):
        return self.visits[obs]

    def act(self, obs, clock):
        return 1

    def learn(self, t, clock):
        self.visits[t.obs, t.action] += 1


def shadowed(table):
    return Shadowed(table, np.zeros_like(table.q))


class AroundDqn:
    def __init__(self, spec, rng, budget):
        sizes = {"buffer_size": 500, "batch_size": 4, "learning_starts": 4, "hidden": [4]}
        periods = {"train_every": 1, "target_every": 9}
        self.inner = dqn(spec, rng, budget, "cpu", lr=0.1, epsilon=CONSTANT, **sizes, **periods)
        self.act, self.learn, self.q_values = self.inner.act, self.inner.learn, self.inner.q_values

    def state_dict(self):
        return state.snapshot(self.inner)

    def load_state_dict(self, saved):
        state.restore(self.inner, saved)
