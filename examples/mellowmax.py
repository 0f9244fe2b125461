"""A TD target for DQN: mellowmax (Asadi and Littman 2017), a soft maximum."""

from typing import NamedTuple

import numpy as np

from rl.jit import part


@part
class Mellowmax(NamedTuple):
    omega: float = 5.0

    def target(self, t) -> float:
        q = t.next_q[t.next_q > -np.inf]  # the legal actions
        soft = q.max() + np.log(np.exp(self.omega * (q - q.max())).mean()) / self.omega
        return t.reward + t.discount * soft
