"""Expected SARSA (van Seijen et al. 2009; Sutton and Barto 2018, section 6.6)."""

from typing import NamedTuple

import numpy as np

from rl.agents.table import Table, tabular
from rl.core import Clock, Observation, Transition
from rl.loop import highest


@tabular
class ExpectedSarsa(NamedTuple):
    """Q(S, A) ← Q(S, A) + α [R + γ Σ π(a | S′) Q(S′, a) − Q(S, A)], with π ε-greedy."""

    table: Table

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.table.explore(self.table.values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        next_value = 0.0 if t.terminated else self.expectation(t.next_obs, clock)
        self.table.update(self.table.q, t, next_value, clock)

    def expectation(self, obs: Observation, clock: Clock) -> float:
        total, legal = 0.0, 0
        for value in self.table.values(obs):
            if value > -np.inf:
                total, legal = total + value, legal + 1
        epsilon = self.table.epsilon.at(clock)
        return (1 - epsilon) * highest(self.table.values(obs)) + epsilon * total / legal
