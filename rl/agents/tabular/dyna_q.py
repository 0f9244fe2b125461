"""Dyna-Q (Sutton 1990; Sutton and Barto 2018, section 8.2)."""

from typing import Literal, NamedTuple

from rl.agents.schedule import Budget
from rl.agents.table import Table, tabular
from rl.agents.tabular.model import Memory, Model, make_memory, make_model
from rl.agents.tabular.q_learning import QLearning
from rl.agents.tiles import Tiles
from rl.core import Clock, Natural, Observation, Spec, Transition
from rl.loop import highest


@tabular
class DynaQ(NamedTuple):
    """Q-learning on each real step, then on `planning` steps drawn from a learned model."""

    table: Table
    direct: QLearning
    model: Model | Memory
    planning: int

    @property
    def keep(self) -> tuple[str, ...]:
        return ("table.q",)

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.direct.act(obs, clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        table = self.table
        self.direct.learn(t, clock)
        here, there = table.rows.place(t.obs), table.rows.place(t.next_obs)
        mask = table.mask.of(t.next_obs)
        self.model.add(here, t.action, t.reward, there, t.terminated, mask)
        for _ in range(self.planning):
            here, action, reward, there, ended, legal = self.model.sample()
            best = 0.0
            if not ended:
                best = highest(table.mask.apply(table.rows.values(table.q, there), legal))
            table.move(table.q, here, action, reward + table.gamma * best, clock)


def dyna_q(
    spec: Spec,
    budget: Budget,
    table: Table,
    planning: Natural,
    model: Literal["counts", "last"] = "last",
) -> DynaQ:
    rng, rows = table.chooser.rng, table.rows
    if isinstance(rows, Tiles):
        return DynaQ(table, QLearning(table), make_memory(spec, rng, rows, budget.steps), planning)
    outcomes = make_model(spec, rng, rows.size, budget.steps, model == "counts")
    return DynaQ(table, QLearning(table), outcomes, planning)
