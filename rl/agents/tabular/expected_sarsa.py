"""Expected SARSA (van Seijen et al. 2009; Sutton and Barto 2018, section 6.6)."""

from typing import NamedTuple

from rl.agents.explorers import require_policy
from rl.agents.table import Table, tabular
from rl.core import Clock, Observation, Transition


@tabular
class ExpectedSarsa(NamedTuple):
    """Q(S, A) ← Q(S, A) + α [R + γ Σ π(a | S′) Q(S′, a) − Q(S, A)], with π the explorer's."""

    table: Table

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.table.explore(self.table.values(obs), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table, next_value = self.table, 0.0
        if not t.terminated:
            next_value = table.explorer.expectation(table.values(t.next_obs), clock)
        table.update(table.q, t, next_value, clock)


def expected_sarsa(table: Table) -> ExpectedSarsa:
    require_policy(table.explorer, "Expected SARSA")
    return ExpectedSarsa(table)
