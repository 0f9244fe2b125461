"""An agent, written for 0.1.0, whose stored state is its replay buffer."""

import numpy as np

from rl.agents.replay import make_replay
from rl.state import restore, snapshot


class Hoarder:
    def __init__(self, spec, rng, capacity: int):
        self.replay = make_replay(spec, rng, capacity, batch_size=1)

    def q_values(self, obs):
        return np.zeros(2)

    def act(self, obs, clock):
        return 1

    def learn(self, t, clock):
        self.replay.add(t)

    def state_dict(self):
        return {"replay": snapshot(self.replay)}

    def load_state_dict(self, state):
        restore(self.replay, state["replay"])
