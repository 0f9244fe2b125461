"""Double Q-learning (van Hasselt 2010; Sutton and Barto 2018, section 6.7)."""

from typing import NamedTuple

import numpy as np

from rl.agents.table import Table, tabular
from rl.core import Array, Clock, Observation, Transition


@tabular
class DoubleQ(NamedTuple):
    """Q₁(S, A) ← Q₁(S, A) + α [R + γ Q₂(S′, argmax Q₁(S′, ·)) − Q₁(S, A)], roles by a coin."""

    table: Table
    second: Array

    def q_values(self, obs: Observation) -> Array:
        row = self.table.rows.row(obs)
        values = np.empty(self.second.shape[1])
        for action in range(len(values)):
            values[action] = (self.table.q[row, action] + self.second[row, action]) / 2
        return self.table.legal(values, obs)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.table.explore(self.q_values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table = self.table
        heads = table.chooser.rng.random() < 0.5
        q1, q2 = (table.q, self.second) if heads else (self.second, table.q)
        row = table.rows.row(t.next_obs)
        next_value = 0.0
        if not t.terminated:
            next_value = q2[row, table.chooser.greedy(table.legal(q1[row], t.next_obs))]
        table.update(q1, t, next_value, clock)


def double_q(table: Table) -> DoubleQ:
    return DoubleQ(table, table.q.copy())
