"""DQN (Mnih et al. 2015), made of parts. C51, Rainbow and the rest are other choices of them."""

from typing import NamedTuple

import numpy as np

from rl import state
from rl.agents.deep.bootstrap import Bootstrap, Outputs
from rl.agents.deep.diagnostics import GradientCosine
from rl.agents.deep.objective import Objective, kept
from rl.agents.encode import ArrayFeatures, StateFeatures
from rl.agents.explorers import Explorer
from rl.agents.replay import Replay
from rl.agents.schedule import Schedule
from rl.core import Array, Clock, Observation, Transition
from rl.jit import part, shared
from rl.jit.vector import Vector
from rl.nets.backend import Network


@part
class Dqn(NamedTuple):
    net: Network
    target: Network  # the same as `net` without a target network
    features: StateFeatures | ArrayFeatures
    objective: Objective
    bootstrap: Bootstrap
    explorer: Explorer
    replay: Replay
    lr: Schedule
    beta: Schedule
    learning_starts: int
    train_every: int
    target_every: int  # 0 without a target network
    tau: float
    double: bool
    reads_target_q: bool  # whether the TD target needs Q⁻(S, ·)
    cosine: GradientCosine

    @property
    def keep(self) -> tuple[str, ...]:
        return kept(self.net, self.objective)

    def q_values(self, obs: Observation) -> Array:
        return self.values(np.asarray(obs).reshape(1, -1), False)

    @shared
    def values(self, obs: Array, noisy: bool) -> Vector:
        return self.objective.q_values(self.net.predict(self.features.encode(obs), noisy), obs)[0]

    def act(self, obs: Observation, clock: Clock) -> int:
        self.net.draw_noise()
        return self.explorer.act(self.values(np.asarray(obs).reshape(1, -1), True), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        self.replay.add(t)
        step = clock.step + 1
        if step >= self.learning_starts and step % self.train_every == 0 and self.replay.size() > 0:
            self.update(clock)
        if self.target_every and step % self.target_every == 0:
            self.target.polyak_update(self.net, self.tau)

    @shared
    def update(self, clock: Clock) -> None:
        rows, weights = self.replay.sample(self.beta.at(clock))
        batch = self.replay.gather(rows)
        x, next_x = self.features.encode(batch.obs), self.features.encode(batch.next_obs)
        self.net.draw_noise()
        self.target.draw_noise()
        next_target = self.target.predict(next_x, True)
        next_online = self.net.predict(next_x, True) if self.double else next_target[:0]
        target = self.target.predict(x, True) if self.reads_target_q else next_target[:0]
        online, tape = self.net.forward(x)
        outputs = Outputs(online, target, next_online, next_target)
        gradient, priorities = self.bootstrap.gradient(batch, weights, outputs, clock)
        self.net.backward(tape, gradient)
        if len(self.cosine.last):
            self.cosine.add(self.net.flat_gradient())
        self.net.step(self.lr.at(clock))
        self.replay.update_priorities(rows, priorities)

    def scalars(self, clock: Clock) -> dict[str, float]:
        return state.logged("scalars", (self.explorer, self.bootstrap, self.cosine), clock)

    def histograms(self, clock: Clock) -> dict[str, Array]:
        return state.logged("histograms", (self.explorer, self.bootstrap), clock)
