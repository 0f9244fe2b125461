"""PQN (Gallici et al. 2025): Q(λ) on many copies of a task, with no replay or target network."""

from typing import NamedTuple

import numpy as np

from rl import state
from rl.agents.deep.objective import Objective, Targets, kept
from rl.agents.deep.rollout import Rollout, shuffled
from rl.agents.encode import ArrayFeatures, StateFeatures
from rl.agents.explorers import Explorer
from rl.agents.replay import GOES_ON
from rl.agents.schedule import Schedule
from rl.core import Array, Clock, Observation, Transition
from rl.jit import part, shared
from rl.jit.vector import Matrix, as_row, copy, f32
from rl.nets.backend import Network


@part
class Pqn(NamedTuple):
    net: Network
    features: StateFeatures | ArrayFeatures
    objective: Objective
    explorer: Explorer
    rollout: Rollout
    next_q: Array  # the network's values for each copy's latest observation
    lr: Schedule
    gamma: float
    lam: float
    reward_scale: float  # the network learns values this many times the true ones
    task_copies: int
    size: int  # of a rollout
    minibatches: int
    epochs: int
    rng: np.random.Generator

    @property
    def keep(self) -> tuple[str, ...]:
        return kept(self.net, self.objective)

    def q_values(self, obs: Observation) -> Array:
        return self.values(as_row(obs), False)[0] / f32(self.reward_scale)

    @shared
    def values(self, obs: Array, noisy: bool) -> Matrix:
        q = self.objective.q_values(self.net.predict(self.features.encode(obs), noisy))
        self.features.mask(q, obs)
        return q

    def act(self, obs: Observation, clock: Clock) -> int:
        """The copies' values come in one batch. Only an episode's first need their own pass."""
        before = clock.step - self.task_copies
        if before >= 0 and self.rollout.end[before % self.size] == GOES_ON:
            values = self.next_q[clock.step % self.task_copies]
        else:
            values = self.values(as_row(obs), True)[0]
        return self.explorer.act(values / f32(self.reward_scale), clock)

    def learn(self, t: Transition, clock: Clock) -> None:
        filled = clock.step % self.size + 1
        self.rollout.add(filled - 1, t)
        if filled % self.task_copies == 0:
            self.look_ahead()
            self.rollout.note_values(filled - self.task_copies, self.next_q)
        if filled == self.size:
            self.fit(self.rollout.returns(self.gamma, self.lam, self.reward_scale), clock)
            self.look_ahead()

    def look_ahead(self) -> None:
        self.net.draw_noise()
        copy(self.values(self.rollout.next_obs, True).reshape(-1), self.next_q.reshape(-1))

    @shared
    def fit(self, returns: Array, clock: Clock) -> None:
        size, parts = self.size, self.minibatches
        for _ in range(self.epochs):
            order = shuffled(self.rng.random(size))
            for k in range(parts):
                self.update(order[k * size // parts : (k + 1) * size // parts], returns, clock)

    def update(self, rows: Array, returns: Array, clock: Clock) -> None:
        obs, actions, means = self.rollout.gather(rows, returns)
        n = len(rows)
        targets = Targets(means, means, np.zeros(n), np.zeros((n, self.objective.head.width), f32))
        self.net.draw_noise()
        outputs, tape = self.net.forward(self.features.encode(obs))
        self.net.backward(tape, self.objective.gradient(outputs, actions, np.ones(n), targets)[0])
        self.net.step(self.lr.at(clock))

    def scalars(self, clock: Clock) -> dict[str, float]:
        found = state.logged("scalars", (self.explorer, self.objective), clock)
        if "train/q_mean" in found:
            found["train/q_mean"] /= self.reward_scale
        return found

    def histograms(self, clock: Clock) -> dict[str, Array]:
        return state.logged("histograms", (self.explorer, self.objective), clock)
