"""A compiled agent: soft Q-learning, whose target is a log-sum-exp in place of the maximum."""

import math
from typing import NamedTuple

from rl.agents.table import Table, tabular
from rl.core import Clock, Observation, Positive, Transition
from rl.loop import highest


@tabular
class SoftQ(NamedTuple):
    table: Table
    temperature: Positive

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.table.explore(self.table.values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        next_value = 0.0 if t.terminated else self.soft_maximum(t.next_obs)
        self.table.update(self.table.q, t, next_value, clock)

    def soft_maximum(self, obs: Observation) -> float:
        values = self.table.values(obs)
        top, total = highest(values), 0.0
        for value in values:
            total += math.exp((value - top) / self.temperature)
        return top + self.temperature * math.log(total)
