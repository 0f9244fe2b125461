"""SARSA(λ) (Singh and Sutton 1996; Sutton and Barto 2018, section 12.7)."""

from typing import Literal, NamedTuple

import numpy as np

from rl.agents.table import Table, tabular
from rl.agents.tabular.sarsa import Sarsa, sarsa
from rl.core import Array, Clock, Observation, Probability, Transition
from rl.errors import InputError
from rl.jit import part

FADED = 1e-8  # smaller traces are dropped, so a step's cost does not grow with the table


@part
class Traces(NamedTuple):
    """z, for the few pairs where it is not 0."""

    z: Array
    pairs: Array
    size: Array
    replacing: bool

    def mark(self, pair: int) -> None:
        if self.z[pair] == 0:
            self.pairs[self.size[0]] = pair
            self.size[0] += 1
        self.z[pair] = 1.0 if self.replacing else self.z[pair] + 1

    def spend(self, q: Array, change: float, decay: float) -> None:
        """Q ← Q + change × z, and then z ← decay × z"""
        kept = 0
        for pair in self.pairs[: self.size[0]]:
            q[pair] += change * self.z[pair]
            self.z[pair] *= decay
            if self.z[pair] < FADED:
                self.z[pair] = 0.0
            else:
                self.pairs[kept], kept = pair, kept + 1
        self.size[0] = kept


@tabular
class SarsaLambda(NamedTuple):
    """δ = R + γ Q(S′, A′) − Q(S, A); then Q ← Q + α δ z and z ← γ λ z for every pair."""

    table: Table
    sarsa: Sarsa
    lam: float
    traces: Traces

    @property
    def keep(self) -> tuple[str, ...]:
        return ("table.q",)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.sarsa.act(obs, clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table, traces, place = self.table, self.traces, self.table.rows.place(t.obs)
        value = table.rows.value(table.q, place, t.action)
        error = t.reward + table.gamma * self.sarsa.next_value(t, clock) - value
        table.tally.add(error * error, value)
        for tiling in range(table.rows.tilings):
            traces.mark(table.rows.nth(place, tiling) * table.q.shape[1] + t.action)
        decay = 0.0 if t.terminated or t.truncated else table.gamma * self.lam
        traces.spend(table.q.reshape(-1), table.lr.at(clock) * error, decay)


def sarsa_lambda(
    table: Table, lam: Probability, traces: Literal["replacing", "accumulating"]
) -> SarsaLambda:
    if table.n_step != 1:
        raise InputError("traces take the place of agent.n_step; set agent.lam instead")
    arrays = np.zeros(table.q.size), np.zeros(table.q.size, np.int64), np.zeros(1, np.int64)
    return SarsaLambda(table, sarsa(table), lam, Traces(*arrays, traces == "replacing"))
