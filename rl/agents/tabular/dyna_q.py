"""Dyna-Q (Sutton 1990; Sutton and Barto 2018, section 8.2)."""

from typing import Literal, NamedTuple

from rl.agents.schedule import Budget
from rl.agents.table import Table, tabular
from rl.agents.tabular.model import END, Model, make_model
from rl.agents.tabular.q_learning import QLearning
from rl.core import Clock, Natural, Observation, Spec, Transition
from rl.loop import highest


@tabular
class DynaQ(NamedTuple):
    """Q-learning on each real step, then on `planning` steps drawn from a learned model."""

    table: Table
    direct: QLearning
    model: Model
    planning: int

    @property
    def keep(self) -> tuple[str, ...]:
        return ("table.q",)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.direct.act(obs, clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table = self.table
        self.direct.learn(t, clock)
        to = END if t.terminated else table.rows.row(t.next_obs)
        self.model.add(table.rows.row(t.obs), t.action, t.reward, to, table.mask.of(t.next_obs))
        for _ in range(self.planning):
            state, action, reward, to, mask = self.model.sample()
            next_value = 0.0 if to == END else highest(table.mask.apply(table.q[to], mask))
            table.move(table.q, state, action, reward + table.gamma * next_value, clock)


def dyna_q(
    spec: Spec,
    budget: Budget,
    table: Table,
    planning: Natural,
    model: Literal["counts", "last"] = "last",
) -> DynaQ:
    memory = make_model(spec, table.chooser.rng, len(table.q), budget.steps, model == "counts")
    return DynaQ(table, QLearning(table), memory, planning)
