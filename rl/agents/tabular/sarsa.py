"""SARSA (Rummery and Niranjan 1994; Sutton and Barto 2018, section 6.4)."""

from typing import NamedTuple

import numpy as np

from rl.agents.table import Table, tabular
from rl.core import Array, Clock, Observation, Transition


@tabular
class Sarsa(NamedTuple):
    """Q(S, A) ← Q(S, A) + α [R + γ Q(S′, A′) − Q(S, A)], where A′ is the action taken next."""

    table: Table
    pending: Array  # A′, or -1 at an episode's start

    @property
    def keep(self) -> tuple[str, ...]:
        return ("table.q",)

    def act(self, obs: Observation, clock: Clock) -> int:
        if self.pending[0] >= 0:
            return self.pending[0]
        return self.table.explore(self.table.values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        self.table.update(self.table.q, t, self.next_value(t, clock), clock)

    def next_value(self, t: Transition, clock: Clock) -> float:
        """Choose A′, and return Q(S′, A′)."""
        if t.terminated:
            self.pending[0] = -1
            return 0.0
        values = self.table.values(t.next_obs)
        action = self.table.explore(values, clock)
        self.pending[0] = -1 if t.truncated else action
        return values[action]


def sarsa(table: Table) -> Sarsa:
    return Sarsa(table, np.full(1, -1))
