"""From a network's outputs to action values, and from a batch to the loss's gradient there."""

from typing import Any, NamedTuple

import numpy as np

from rl.agents.deep.diagnostics import UpdateCorrelation
from rl.agents.deep.heads import Head
from rl.agents.deep.targets import Sample, TdTarget, argmax
from rl.agents.encode import ArrayFeatures, StateFeatures
from rl.agents.replay import Batch
from rl.agents.tally import Tally
from rl.core import Array, Clock
from rl.jit import kernel, part
from rl.jit.vector import borrowed, f32


class Outputs(NamedTuple):
    """Of the networks on one batch. Those that nothing reads have no rows."""

    online: Array  # at S
    target: Array
    next_online: Array  # at S′
    next_target: Array


@part
class Unread(NamedTuple):
    """Takes the explorer's place if the target does not read its policy, which it may lack."""

    none: Array

    def policy(self, values: Array, clock: Clock) -> Array:
        return self.none


@part
class Objective(NamedTuple):
    head: Head
    td_target: TdTarget
    behaviour: Any  # the explorer, for a target that reads its policy
    features: StateFeatures | ArrayFeatures
    n_actions: int
    dueling: bool  # Wang et al. 2016
    tally: Tally
    correlation: UpdateCorrelation

    def q_values(self, outputs: Array, obs: Array) -> Array:
        return self.values(self.by_action(outputs), obs)

    def by_action(self, outputs: Array) -> Array:
        """A row of the head's width for each example and action."""
        z = outputs.reshape(len(outputs), self.n_actions + self.dueling, self.head.width)
        return (_add_advantages(z) if self.dueling else z).reshape(-1, self.head.width)

    def values(self, z: Array, obs: Array) -> Array:
        q = self.head.values(z).astype(f32).reshape(-1, self.n_actions)
        self.features.mask(q, obs)
        return q

    def gradient(
        self, batch: Batch, weights: Array, outputs: Outputs, clock: Clock
    ) -> tuple[Array, Array]:
        """The weighted mean loss's gradient at the online outputs, and each sample's priority."""
        next_z = self.by_action(outputs.next_target)
        next_q = self.values(next_z, batch.next_obs)
        choosing, target_q = next_q, np.full_like(next_q, np.nan)
        if len(outputs.next_online):
            choosing = self.q_values(outputs.next_online, batch.next_obs)
        if len(outputs.target):
            target_q = self.q_values(outputs.target, batch.obs)
        targets, shift, greedy = self.targets(batch, next_q, choosing, target_q, clock)
        z = _pick(self.by_action(outputs.online), batch.action)
        losses, dz = self.head.loss(z, shift, batch.discount, _pick(next_z, greedy))
        loss, q = (weights * losses).mean(), self.head.values(z)
        if not abs(loss) < np.inf:
            raise FloatingPointError("the loss is no longer finite")
        errors = q - targets
        self.tally.add(loss, q.mean())
        self.correlation.add(errors.mean())
        dy = _spread(dz, weights, batch.action, self.n_actions, self.dueling)
        return dy, errors if self.head.width == 1 else losses.astype(np.float64)

    def targets(
        self, batch: Batch, next_q: Array, choosing: Array, target_q: Array, clock: Clock
    ) -> tuple[Array, Array, Array]:
        """The head sees the greedy action's outputs, shifted so that their mean is the target.

        Gives the targets, those shifts and those actions.
        """
        next_q, choosing, target_q = borrowed(next_q), borrowed(choosing), borrowed(target_q)
        n = len(next_q)
        targets, shift, greedy = np.empty(n), np.empty(n), np.empty(n, np.int64)
        for i in range(n):
            if batch.discount[i] == 0:  # a terminal state may have no legal action
                for action in range(self.n_actions):
                    next_q[i, action] = choosing[i, action] = 0
            policy = self.behaviour.policy(choosing[i], clock)
            step = batch.action[i], batch.reward[i], batch.discount[i]
            sample = Sample(step[0], step[1], step[2], next_q[i], choosing[i], target_q[i], policy)
            greedy[i] = argmax(choosing[i])
            future = batch.discount[i] * next_q[i, greedy[i]]  # first, as a target may edit them
            targets[i] = self.td_target.target(sample)
            shift[i] = targets[i] - future
        return targets, shift, greedy


@kernel
def _add_advantages(z: Array) -> Array:
    """Q(a) = V + A(a) − mean A, where V comes last in z."""
    n, actions, width = len(z), z.shape[1] - 1, z.shape[2]
    q, base = np.empty((n, actions, width), f32), np.empty(width, f32)
    for i in range(n):
        for k in range(width):
            base[k] = z[i, actions, k]
        for action in range(actions):
            for k in range(width):
                base[k] -= z[i, action, k] * f32(1 / actions)
        for action in range(actions):
            for k in range(width):
                q[i, action, k] = base[k] + z[i, action, k]
    return q


@kernel
def _pick(z: Array, actions: Array) -> Array:
    picked, n_actions = np.empty((len(actions), z.shape[1]), f32), len(z) // len(actions)
    for i, action in enumerate(actions):
        for k in range(z.shape[1]):
            picked[i, k] = z[i * n_actions + action, k]
    return picked


@kernel
def _spread(dz: Array, weights: Array, actions: Array, n_actions: int, dueling: bool) -> Array:
    """The gradient back through `_pick` and `_add_advantages`."""
    n, width = dz.shape
    dy = np.zeros((n, n_actions + dueling, width), f32)
    for i in range(n):
        scale = f32(weights[i] / n)
        for k in range(width):
            dy[i, actions[i], k] = scale * dz[i, k]
        for action in range(n_actions + 1 if dueling else 0):
            share = scale if action == n_actions else -scale / f32(n_actions)
            for k in range(width):
                dy[i, action, k] += share * dz[i, k]
    return dy.reshape(n, -1)
