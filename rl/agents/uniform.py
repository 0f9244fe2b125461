"""The baseline: any legal action, with equal chance."""

from typing import NamedTuple

import numpy as np

from rl.agents.masks import Mask, fill, mask_for
from rl.agents.rows import Bins, States, rows_for
from rl.core import Array, Clock, Observation, Spec, Transition
from rl.jit import part
from rl.loop import Chooser


@part
class Uniform(NamedTuple):
    """All legal actions tie, so its greedy policy is random too."""

    ties: Array
    rows: States | Bins
    mask: Mask
    chooser: Chooser

    @property
    def estimates_values(self) -> bool:
        return False

    def q_values(self, obs: Observation) -> Array:
        return self.mask.apply(self.ties[self.rows.row(obs)], self.mask.of(obs))

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.chooser.uniform(self.q_values(obs))

    def learn(self, t: Transition, clock: Clock) -> None:
        pass


def uniform(spec: Spec, rng: np.random.Generator) -> Uniform:
    rows = rows_for(spec, bins=1)
    return Uniform(fill(rows.size, spec, 0.0), rows, mask_for(spec), Chooser(rng))
