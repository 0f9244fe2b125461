"""What tabular agents share: a table of values, an explorer and the n-step TD update."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from rl.agents.explorers import Explorer, ExplorerChoice, make_explorer
from rl.agents.masks import Mask, fill, mask_for
from rl.agents.schedule import CONSTANT, COOLING, Budget, Ramp, Schedule, Temperature, takes_dicts
from rl.agents.tally import Tally, tally
from rl.agents.tiles import OneRow, Place, Tiles, places_for
from rl.core import Array, Clock, Count, Finite, Observation, Probability, Spec, Transition
from rl.jit import optional, part
from rl.jit.vector import borrowed
from rl.loop import Chooser
from rl.state import can_change, logged

NSteps = Annotated[int, Meta(ge=1, le=100_000)]
Tilings = Annotated[int, Meta(ge=1, le=1024)]
BinCount = Annotated[int, Meta(ge=1, le=2**24)]
MAX_TILES = 2**18


@part
class Table(NamedTuple):
    q: Array  # (rows, actions); -inf marks an illegal action, so no maximum picks it
    rows: OneRow | Tiles
    mask: Mask
    chooser: Chooser
    gamma: float
    lr: Schedule
    explorer: Explorer
    tally: Tally
    # The last steps, which wait for their n-step return.
    n_step: int
    waiting: Array
    places: Array
    actions: Array
    rewards: Array

    def values(self, obs: Observation) -> Array:
        return self.legal(self.rows.values(self.q, self.rows.place(obs)), obs)

    def legal(self, values: Array, obs: Observation) -> Array:
        """These values, with -inf for what the task's mask forbids."""
        return self.mask.apply(values, self.mask.of(obs))

    def explore(self, values: Array, clock: Clock) -> int:
        return self.explorer.act(borrowed(values), clock)

    def move(self, q: Array, place: Place, action: int, target: float, clock: Clock) -> None:
        """Q(S, A) ← Q(S, A) + α [target − Q(S, A)]"""
        value = self.rows.value(q, place, action)
        self.tally.add((target - value) * (target - value), value)
        self.rows.add(q, place, action, self.lr.at(clock) * (target - value))

    def update(self, q: Array, t: Transition, next_value: float, clock: Clock) -> None:
        """Move toward R + γ next_value, or toward the n-step return that ends with it."""
        if self.n_step == 1:
            target = t.reward + self.gamma * next_value
            self.move(q, self.rows.place(t.obs), t.action, target, clock)
        else:
            self.update_late(q, t, next_value, clock)

    @optional
    def update_late(self, q: Array, t: Transition, next_value: float, clock: Clock) -> None:
        """Update the step that is n steps old; at an episode's end, every waiting step."""
        n, count = self.n_step, self.waiting[0] + 1
        slot = clock.step % n
        self.rows.store(self.rows.place(t.obs), self.places, slot)
        self.actions[slot], self.rewards[slot] = t.action, t.reward
        while count == n or (count > 0 and (t.terminated or t.truncated)):
            target = next_value
            for age in range(count):
                slot = (clock.step - age) % n
                target = self.rewards[slot] + self.gamma * target
            self.move(q, self.rows.recall(self.places, slot), self.actions[slot], target, clock)
            count -= 1
        self.waiting[0] = count

    def scalars(self, clock: Clock) -> dict[str, float]:
        return logged("scalars", (self.explorer, self.tally), clock)


@takes_dicts
def make_table(
    spec: Spec,
    rng: np.random.Generator,
    budget: Budget,
    lr: Probability,
    epsilon: Ramp,
    lr_scale: Ramp = CONSTANT,
    initial_value: Finite = 0.0,
    n_step: NSteps = 1,
    bins: BinCount = 8,
    explorer: ExplorerChoice = "epsilon_greedy",
    boltzmann_temperature: Temperature = COOLING,
    tilings: Tilings = 1,
    max_tiles: Count = MAX_TILES,
) -> Table:
    """Its keys are those of every agent whose factory asks for a `table`."""
    rows = places_for(spec, bins, tilings, max_tiles)
    # float64, because float32 scalars round differently compiled and interpreted.
    q = fill(rows.size, spec, initial_value)
    parts = (
        lr_scale.over(budget, lr),
        make_explorer(explorer, spec, rng, budget, epsilon, boltzmann_temperature, float),
    )
    places = np.zeros((n_step, rows.tilings), np.int64)
    window = np.zeros(1, np.int64), places, np.zeros(n_step, np.int64), np.zeros(n_step)
    return Table(
        q, rows, mask_for(spec), Chooser(rng), spec.gamma, *parts, tally(), n_step, *window
    )


def tabular(cls: type) -> type:
    """Make a NamedTuple with a field `table` a compiled agent that logs and is stored."""
    shared = {
        "q_values": _Tabular.q_values,
        "scalars": _scalars,
        "keep": property(_keep),
        "values_only": property(_values_only),
        "histograms": _histograms,
    }
    for name, member in shared.items():
        if not hasattr(cls, name):
            setattr(cls, name, member)
    return part(cls)


@part
class _Tabular(NamedTuple):
    table: Table

    def q_values(self, obs: Observation) -> Array:
        return self.table.values(obs)


def _values_only(self: Any) -> Any:
    """What to evaluate in its place, so that tabular agents share that machine code."""
    return _Tabular(self.table) if type(self).q_values is _Tabular.q_values else self


def _keep(self: _Tabular) -> tuple[str, ...]:
    changing = [name for name, value in zip(self._fields, self) if can_change(value)]
    return "table.q", *(name for name in changing if name != "table")


def _scalars(self: _Tabular, clock: Clock) -> dict[str, float]:
    return self.table.scalars(clock)


def _histograms(self: _Tabular, clock: Clock) -> dict[str, Array]:
    return logged("histograms", [self.table.explorer], clock)
