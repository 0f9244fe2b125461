"""From a batch of transitions and the networks' outputs on it, to DQN's targets."""

from typing import Any, NamedTuple

import numpy as np

from rl.agents.deep.objective import Objective, Targets, pick
from rl.agents.deep.targets import Sample, TdTarget, argmax
from rl.agents.replay import Batch
from rl.core import Array, Clock
from rl.jit import part
from rl.jit.vector import borrowed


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
class Bootstrap(NamedTuple):
    objective: Objective
    td_target: TdTarget
    behaviour: Any  # the explorer, for a target that reads its policy

    def gradient(
        self, batch: Batch, weights: Array, outputs: Outputs, clock: Clock
    ) -> tuple[Array, Array]:
        objective = self.objective
        next_z = objective.by_action(outputs.next_target)
        next_q = objective.values(next_z, batch.next_obs)
        choosing, target_q = next_q, np.full_like(next_q, np.nan)
        if len(outputs.next_online):
            choosing = objective.q_values(outputs.next_online, batch.next_obs)
        if len(outputs.target):
            target_q = objective.q_values(outputs.target, batch.obs)
        mean, shift, greedy = self.targets(batch, next_q, choosing, target_q, clock)
        targets = Targets(mean, shift, batch.discount, pick(next_z, greedy))
        return objective.gradient(outputs.online, batch.action, weights, targets)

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
                for action in range(next_q.shape[1]):
                    next_q[i, action] = choosing[i, action] = 0
            policy = self.behaviour.policy(choosing[i], clock)
            step = batch.action[i], batch.reward[i], batch.discount[i]
            sample = Sample(step[0], step[1], step[2], next_q[i], choosing[i], target_q[i], policy)
            greedy[i] = argmax(choosing[i])
            future = batch.discount[i] * next_q[i, greedy[i]]  # first, as a target may edit them
            targets[i] = self.td_target.target(sample)
            shift[i] = targets[i] - future
        return targets, shift, greedy
