"""Dyna-Q (Sutton 1990; Sutton and Barto 2018, section 8.2)."""

from typing import NamedTuple

import numpy as np

from rl.agents.q_learning import QLearning
from rl.agents.table import STEP_SECONDS, Table, tabular
from rl.core import Array, Clock, Natural, Observation, Transition
from rl.loop import highest

UNSEEN, END = -2, -1


@tabular
class DynaQ(NamedTuple):
    """Q-learning on each real step, then on `planning` pairs drawn from those seen so far.

    As in the book, the model remembers only the last outcome of each pair.
    """

    table: Table
    direct: QLearning
    planning: int
    next_state: Array
    reward: Array
    seen: Array
    n_seen: Array

    @property
    def step_seconds(self) -> float:
        return STEP_SECONDS * (1 + self.planning)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.direct.act(obs, clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table = self.table
        self.direct.learn(t, clock)

        state, action = table.rows.row(t.obs), t.action
        if self.next_state[state, action] == UNSEEN:
            self.seen[self.n_seen[0], 0], self.seen[self.n_seen[0], 1] = state, action
            self.n_seen[0] += 1
        self.next_state[state, action] = END if t.terminated else table.rows.row(t.next_obs)
        self.reward[state, action] = t.reward

        for _ in range(self.planning):
            i = int(table.chooser.rng.random() * self.n_seen[0])
            state, action = self.seen[i, 0], self.seen[i, 1]
            to = self.next_state[state, action]
            next_value = 0.0 if to == END else highest(table.q[to])
            target = self.reward[state, action] + table.gamma * next_value
            table.move(table.q, state, action, target, clock)


def dyna_q(table: Table, planning: Natural) -> DynaQ:
    model = np.full(table.q.shape, UNSEEN), np.zeros(table.q.shape)
    seen = np.zeros((table.q.size, 2), np.int64), np.zeros(1, np.int64)
    return DynaQ(table, QLearning(table), planning, *model, *seen)
