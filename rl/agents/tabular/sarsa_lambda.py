"""SARSA(λ) (Singh and Sutton 1996; Sutton and Barto 2018, section 12.7)."""

from typing import Literal, NamedTuple

import numpy as np

from rl.agents.table import Table, tabular
from rl.agents.tabular.sarsa import Sarsa, sarsa
from rl.core import Array, Clock, Observation, Probability, Transition
from rl.errors import InputError

FADED = 1e-8  # smaller traces are dropped, so a step's cost does not grow with the table


@tabular
class SarsaLambda(NamedTuple):
    """δ = R + γ Q(S′, A′) − Q(S, A); then Q ← Q + α δ z and z ← γ λ z for every pair."""

    table: Table
    sarsa: Sarsa
    decay: float
    replacing: bool
    traces: Array
    traced: Array  # the pairs whose trace is not zero
    n_traced: Array

    @property
    def step_seconds(self) -> float:
        return 1e-6

    @property
    def keep(self) -> tuple[str, ...]:
        return ("table.q",)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.sarsa.act(obs, clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table, z = self.table, self.traces
        q, pair = table.q.reshape(-1), table.rows.row(t.obs) * table.q.shape[1] + t.action
        error = t.reward + table.gamma * self.sarsa.next_value(t, clock) - q[pair]
        table.tally.add(error * error, q[pair])
        if z[pair] == 0:
            self.traced[self.n_traced[0]] = pair
            self.n_traced[0] += 1
        z[pair] = 1.0 if self.replacing else z[pair] + 1

        change = table.lr.at(clock) * error
        decay = 0.0 if t.terminated or t.truncated else self.decay
        kept = 0
        for pair in self.traced[: self.n_traced[0]]:
            q[pair] += change * z[pair]
            z[pair] *= decay
            if z[pair] < FADED:
                z[pair] = 0.0
            else:
                self.traced[kept], kept = pair, kept + 1
        self.n_traced[0] = kept


def sarsa_lambda(
    table: Table, lam: Probability, traces: Literal["replacing", "accumulating"]
) -> SarsaLambda:
    if table.n_step != 1:
        raise InputError("traces take the place of agent.n_step; set agent.lam instead")
    size = table.q.size
    arrays = np.zeros(size), np.zeros(size, np.int64), np.zeros(1, np.int64)
    return SarsaLambda(table, sarsa(table), table.gamma * lam, traces == "replacing", *arrays)
