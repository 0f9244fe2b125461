"""T steps of each of N copies of a task, and their λ-returns."""

from typing import NamedTuple

import numpy as np

from rl.agents.replay import GOES_ON, TERMINATED, copy_row, ending, stored_masks, stored_type
from rl.core import Array, Spec, Transition
from rl.errors import InputError
from rl.jit import kernel, part
from rl.jit.vector import as_row
from rl.loop import highest

MAX_BYTES = 4 * 2**30


@part
class Rollout(NamedTuple):
    """Row t N + i is the t-th step of copy i."""

    obs: Array
    action: Array
    reward: Array
    end: Array
    next_value: Array  # max Q(S′, ·)
    next_obs: Array  # of each copy's latest step; a discrete state is followed by its mask
    legal: Array

    def add(self, row: int, t: Transition) -> None:
        copy = row % len(self.next_obs)
        copy_row(self.obs, row, as_row(t.obs), 0)
        copy_row(self.next_obs, copy, as_row(t.next_obs), 0)
        for action in range(self.legal.shape[1]):
            self.next_obs[copy, 1 + action] = self.legal[int(self.next_obs[copy, 0]), action]
        self.action[row], self.reward[row], self.end[row] = t.action, t.reward, ending(t)

    def note_values(self, first: int, next_q: Array) -> None:
        """Those of the latest step of each copy, whose rows start at `first`."""
        for copy in range(len(next_q)):
            self.next_value[first + copy] = highest(next_q[copy])

    def returns(self, gamma: float, lam: float, scale: float) -> Array:
        """G = R + γ [λ G′ + (1 − λ) max Q(S′, ·)], with rewards times `scale`.

        Where the episode or the rollout is cut, G′ is unknown and the maximum takes its place.
        """
        g, copies = np.empty(len(self.end)), len(self.next_obs)
        for row in range(len(g) - 1, -1, -1):
            future = 0.0 if self.end[row] == TERMINATED else self.next_value[row]
            if self.end[row] == GOES_ON and row + copies < len(g):
                future = lam * g[row + copies] + (1 - lam) * future
            g[row] = scale * self.reward[row] + gamma * future
        return g

    def gather(self, rows: Array, returns: Array) -> tuple[Array, Array, Array]:
        obs = np.empty((len(rows), self.obs.shape[1]), self.obs.dtype)
        actions, targets = np.empty(len(rows), np.int64), np.empty(len(rows))
        for i, row in enumerate(rows):
            copy_row(obs, i, self.obs, row)
            actions[i], targets[i] = self.action[row], returns[row]
        return obs, actions, targets


@kernel
def shuffled(draws: Array) -> Array:
    """The numbers below len(draws), in an order that is uniformly random if the draws are."""
    order = np.empty(len(draws), np.int64)
    for i in range(len(draws)):
        j = int(draws[i] * (i + 1))
        order[i] = order[j]
        order[j] = i
    return order


def make_rollout(spec: Spec, copies: int, length: int) -> Rollout:
    rows, dtype, legal = copies * length, stored_type(spec), stored_masks(spec)
    if (size := rows * (spec.stored_width * dtype.itemsize + 21)) > MAX_BYTES:
        raise InputError(
            f"a rollout of {size / 2**30:,.0f} GiB is past the limit of {MAX_BYTES // 2**30} GiB; "
            "lower agent.n_envs or agent.rollout_steps"
        )
    obs = np.zeros((rows, spec.stored_width), dtype)
    next_obs = np.zeros((copies, spec.stored_width + legal.shape[1]), dtype)
    steps = np.zeros(rows, np.int32), np.zeros(rows), np.zeros(rows, np.uint8), np.zeros(rows)
    return Rollout(obs, *steps, next_obs, legal)
