"""DQN (Mnih et al. 2015), written once for both Q-functions. Each variant is a switch."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from rl.agents.encode import ArrayFeatures, StateFeatures
from rl.agents.replay import Batch, Replay
from rl.agents.schedule import Schedule
from rl.agents.tally import Tally
from rl.core import Array, Clock, Observation, Transition
from rl.jit import kernel, part
from rl.loop import Chooser


class QFunction(Protocol):
    """Takes and returns float32 arrays with a row for each example."""

    def predict(self, x: Array) -> Array: ...

    def forward(self, x: Array) -> tuple[Array, Any]:
        """The outputs, and a tape for `descend`."""

    def descend(self, tape: Any, dq: Array, lr: float) -> None:
        """One step of the optimizer, given the loss's gradient at the outputs."""

    def follow(self, source: Any, tau: float) -> None:
        """Move the share `tau` of the way to the source's weights."""


@kernel
def td_errors(batch: Batch, q: Array, choosing: Array, judging: Array) -> Array:
    """Q(S, A) − [R + γ judging(S′, argmax choosing(S′, ·))]"""
    errors = np.empty(len(q))
    for i in range(len(q)):
        choice = 0
        for action in range(1, q.shape[1]):
            choice = action if choosing[i, action] > choosing[i, choice] else choice
        future = batch.discount[i] * judging[i, choice] if batch.discount[i] > 0 else 0.0
        errors[i] = q[i, batch.action[i]] - (batch.reward[i] + future)
    return errors


@kernel
def td_loss(
    q: Array, actions: Array, errors: Array, weights: Array, huber: bool
) -> tuple[Array, float, float, float]:
    """The mean loss's gradient at q; then the means of the loss, of Q(S, A) and of the error."""
    n, dq = len(q), np.zeros(q.shape, np.float32)
    loss = predicted = bias = 0.0
    for i, error in enumerate(errors):
        slope = min(max(error, -1.0), 1.0) if huber else 2 * error
        loss += weights[i] * (slope * (error - slope / 2) if huber else error * error)
        dq[i, actions[i]] = weights[i] * slope / n
        predicted, bias = predicted + float(q[i, actions[i]]), bias + error
    if not loss < np.inf:
        raise FloatingPointError("the loss is no longer finite")
    return dq, loss / n, predicted / n, bias / n


@part
class Dqn(NamedTuple):
    net: QFunction
    target: QFunction  # the same as `net` without a target network
    features: StateFeatures | ArrayFeatures
    replay: Replay
    chooser: Chooser
    lr: Schedule
    epsilon: Schedule
    beta: Schedule
    learning_starts: int
    train_every: int
    target_every: int  # 0 without a target network
    tau: float
    huber: bool
    double: bool  # van Hasselt et al. 2016
    dueling: bool  # Wang et al. 2016
    head: Array  # the dueling map from (advantages, value) to Q
    tally: Tally
    lagged: Array  # the last update's mean error d′, and sums of 1, d, d′, d², d′² and d d′
    step_seconds: float

    @property
    def keep(self) -> tuple[str, ...]:
        return ("net.weights",)

    def q_values(self, obs: Observation) -> Array:
        return self.values(self.net, np.asarray(obs).reshape(1, -1))[0]

    def act(self, obs: Observation, clock: Clock) -> int:
        values = self.q_values(obs)
        if self.chooser.rng.random() < self.epsilon.at(clock):
            return self.chooser.uniform(values)
        return self.chooser.greedy(values)

    def learn(self, t: Transition, clock: Clock) -> None:
        self.replay.add(t)
        step = clock.step + 1
        if step >= self.learning_starts and step % self.train_every == 0 and self.replay.size() > 0:
            self.update(clock)
        if self.target_every and step % self.target_every == 0:
            self.target.follow(self.net, self.tau)

    def update(self, clock: Clock) -> None:
        rows, weights = self.replay.sample(self.beta.at(clock))
        batch = self.replay.gather(rows)
        judging = self.values(self.target, batch.next_obs)
        choosing = self.values(self.net, batch.next_obs) if self.double else judging
        outputs, tape = self.net.forward(self.features.encode(batch.obs))
        q = np.dot(outputs, self.head) if self.dueling else outputs
        errors = td_errors(batch, q, choosing, judging)
        dq, loss, predicted, error = td_loss(q, batch.action, errors, weights, self.huber)
        self.net.descend(tape, np.dot(dq, self.head.T) if self.dueling else dq, self.lr.at(clock))
        self.replay.rate(rows, errors)
        self.tally.add(loss, predicted)
        _correlate(self.lagged, error)

    def values(self, net: QFunction, obs: Array) -> Array:
        outputs = net.predict(self.features.encode(obs))
        q = np.dot(outputs, self.head) if self.dueling else outputs
        self.features.mask(q, obs)
        return q

    def scalars(self, clock: Clock) -> dict[str, float]:
        scalars = self.tally.scalars(self.epsilon.at(clock))
        n, x, y, xx, yy, xy = self.lagged[1:].tolist()
        self.lagged[1:] = 0
        spread = (n * xx - x * x) * (n * yy - y * y)
        if n > 2 and 0 < spread < math.inf:
            scalars["train/update_correlation"] = (n * xy - x * y) / math.sqrt(spread)
        return scalars


@kernel
def _correlate(lagged: Array, now: float) -> None:
    last, lagged[0] = lagged[0], now
    if not math.isnan(last):
        for i, term in enumerate((1.0, now, last, now * now, last * last, now * last)):
            lagged[i + 1] += term
