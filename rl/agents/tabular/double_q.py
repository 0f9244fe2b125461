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
        rows, values = self.table.rows, np.empty(self.second.shape[1])
        place = rows.place(obs)
        for a in range(len(values)):
            values[a] = (rows.value(self.table.q, place, a) + rows.value(self.second, place, a)) / 2
        return self.table.legal(values, obs)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.table.explore(self.q_values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table = self.table
        heads = table.chooser.rng.random() < 0.5
        q1, q2 = (table.q, self.second) if heads else (self.second, table.q)
        place = table.rows.place(t.next_obs)
        next_value = 0.0
        if not t.terminated:
            action = table.chooser.greedy(table.legal(table.rows.values(q1, place), t.next_obs))
            next_value = table.rows.value(q2, place, action)
        table.update(q1, t, next_value, clock)


def double_q(table: Table) -> DoubleQ:
    return DoubleQ(table, table.q.copy())
