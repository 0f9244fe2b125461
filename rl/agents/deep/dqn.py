"""DQN (Mnih et al. 2015), made of parts. C51, Rainbow and the rest are other choices of them."""

from typing import NamedTuple

from rl import state
from rl.agents.deep.bootstrap import Bootstrap, Evidence, unknown
from rl.agents.deep.diagnostics import GradientCosine
from rl.agents.deep.objective import Objective, kept
from rl.agents.encode import ArrayFeatures, StateFeatures
from rl.agents.explorers import Explorer
from rl.agents.replay import Replay
from rl.agents.schedule import Schedule
from rl.core import Array, Clock, Observation, Transition
from rl.jit import part, shared
from rl.jit.vector import Vector, as_row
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
        return self.values(as_row(obs), False)

    @shared
    def values(self, obs: Array, noisy: bool) -> Vector:
        return self.legal_q(self.net.predict(self.features.encode(obs), noisy), obs)[0]

    def legal_q(self, outputs: Array, obs: Array) -> Array:
        """The action values in a network's outputs, with -inf for an illegal action."""
        q = self.objective.q_values(outputs)
        self.features.mask(q, obs)
        return q

    def act(self, obs: Observation, clock: Clock) -> int:
        self.net.draw_noise()
        return self.explorer.act(self.values(as_row(obs), True), clock)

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
        next_outputs = self.target.predict(next_x, True)
        next_q = choosing_q = self.legal_q(next_outputs, batch.next_obs)
        if self.double:
            choosing_q = self.legal_q(self.net.predict(next_x, True), batch.next_obs)
        if self.reads_target_q:
            target_q = self.legal_q(self.target.predict(x, True), batch.obs)
        else:
            target_q = unknown(next_q)
        evidence = Evidence(
            batch.action, batch.reward, batch.discount, next_outputs, next_q, choosing_q, target_q
        )
        outputs, tape = self.net.forward(x)
        gradient, priorities = self.bootstrap.gradient(outputs, evidence, weights, clock)
        self.net.backward(tape, gradient)
        if len(self.cosine.last):
            self.cosine.add(self.net.flat_gradient())
        self.replay.foresee(self.train_every)  # memory is idle while the optimizer divides
        self.net.step(self.lr.at(clock))
        self.replay.update_priorities(rows, priorities)

    def scalars(self, clock: Clock) -> dict[str, float]:
        return state.logged("scalars", (self.explorer, self.bootstrap, self.cosine), clock)

    def histograms(self, clock: Clock) -> dict[str, Array]:
        return state.logged("histograms", (self.explorer, self.bootstrap), clock)
