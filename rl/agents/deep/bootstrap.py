"""From a batch of transitions and the networks' outputs on it, to DQN's targets."""

from typing import Any, NamedTuple

import numpy as np

from rl.agents.deep.objective import Objective, Targets, pick
from rl.agents.deep.targets import Sample, TdTarget, argmax
from rl.core import Array, Clock
from rl.jit import part, shared, shared_kernel
from rl.jit.vector import Doubles, Matrix, borrowed


class Evidence(NamedTuple):
    """What a batch's targets are made of. The same on every task, so it is compiled only once."""

    action: Array
    reward: Array
    discount: Array
    next_outputs: Array  # of the target network, at S′
    next_q: Array  # these three are as in `Sample`
    choosing_q: Array
    target_q: Array


@shared_kernel
def unknown(like: Array) -> Matrix:
    return np.full_like(like, np.nan)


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

    @shared
    def gradient(
        self, outputs: Array, batch: Evidence, weights: Array, clock: Clock
    ) -> tuple[Matrix, Doubles]:
        mean, shift, greedy = self.targets(batch, clock)
        next_z = pick(self.objective.by_action(batch.next_outputs), greedy)
        targets = Targets(mean, shift, batch.discount, next_z)
        return self.objective.gradient(outputs, batch.action, weights, targets)

    def targets(self, batch: Evidence, clock: Clock) -> tuple[Array, Array, Array]:
        """The head sees the greedy action's outputs, shifted so that their mean is the target.

        Gives the targets, those shifts and those actions.
        """
        next_q, choosing = borrowed(batch.next_q), borrowed(batch.choosing_q)
        target_q, n = borrowed(batch.target_q), len(next_q)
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
