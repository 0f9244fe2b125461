"""The baseline: any legal action, with equal chance."""

from typing import NamedTuple

import numpy as np

from rl.agents.encode import Bins, States, rows_for
from rl.agents.table import STEP_SECONDS
from rl.core import Array, Clock, Observation, Spec, Transition
from rl.jit import part
from rl.loop import Chooser


@part
class Uniform(NamedTuple):
    """All legal actions tie, so its greedy policy is random too."""

    ties: Array
    rows: States | Bins
    chooser: Chooser

    @property
    def estimates_values(self) -> bool:
        return False

    @property
    def step_seconds(self) -> float:
        return STEP_SECONDS

    def q_values(self, obs: Observation) -> Array:
        return self.ties[self.rows.row(obs)]

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.chooser.uniform(self.q_values(obs))

    def learn(self, t: Transition, clock: Clock) -> None:
        pass


def uniform(spec: Spec, rng: np.random.Generator) -> Uniform:
    rows = rows_for(spec, bins=1)
    ties = np.zeros((rows.size, spec.n_actions))
    if spec.legal is not None:
        ties[~spec.legal] = -np.inf
    return Uniform(ties, rows, Chooser(rng))
