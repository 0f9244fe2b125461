"""Q-learning (Watkins 1989; Sutton and Barto 2018, section 6.5)."""

from typing import NamedTuple

from rl.agents.table import Table, tabular
from rl.core import Clock, Observation, Transition
from rl.loop import highest


@tabular
class QLearning(NamedTuple):
    """Q(S, A) ← Q(S, A) + α [R + γ max Q(S′, ·) − Q(S, A)]"""

    table: Table

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.table.explore(self.table.values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        next_value = 0.0 if t.terminated else highest(self.table.values(t.next_obs))
        self.table.update(self.table.q, t, next_value, clock)
