"""From a network's outputs to action values, and from targets to the loss's gradient there."""

from typing import NamedTuple

import numpy as np

from rl import state
from rl.agents.deep.heads import Head
from rl.agents.encode import ArrayFeatures, StateFeatures
from rl.agents.proxy import Proxy
from rl.agents.tally import Tally
from rl.core import Array
from rl.jit import kernel, optional_kernel, part
from rl.jit.vector import f32


class Targets(NamedTuple):
    """For each example, the head is trained toward shift + discount × next_z."""

    mean: Array  # of that
    shift: Array
    discount: Array
    next_z: Array


@part
class Objective(NamedTuple):
    head: Head
    features: StateFeatures | ArrayFeatures
    n_actions: int
    dueling: bool  # Wang et al. 2016
    tally: Tally

    def q_values(self, outputs: Array, obs: Array) -> Array:
        return self.values(self.by_action(outputs), obs)

    def by_action(self, outputs: Array) -> Array:
        """A row of the head's width for each example and action."""
        z = outputs.reshape(len(outputs), self.n_actions + self.dueling, self.head.width)
        q = np.empty((len(z), self.n_actions, self.head.width), f32) if self.dueling else z
        if self.dueling:
            _add_advantages(z, q)
        return q.reshape(-1, self.head.width)

    def values(self, z: Array, obs: Array) -> Array:
        q = self.head.values(z).astype(f32).reshape(-1, self.n_actions)
        self.features.mask(q, obs)
        return q

    def gradient(
        self, outputs: Array, actions: Array, weights: Array, targets: Targets
    ) -> tuple[Array, Array]:
        """The weighted mean loss's gradient at the outputs, and each example's priority."""
        z = pick(self.by_action(outputs), actions)
        losses, dz = self.head.loss(z, targets.shift, targets.discount, targets.next_z)
        loss, q = (weights * losses).mean(), self.head.values(z)
        if not abs(loss) < np.inf:
            raise FloatingPointError("the loss is no longer finite")
        self.tally.add(loss, q.mean())
        dy = _spread(dz, weights, actions, self.n_actions, self.dueling)
        return dy, q - targets.mean if self.head.width == 1 else losses.astype(np.float64)


def kept(net: object, objective: Objective) -> tuple[str, ...]:
    """What a finished run stores of an agent that has these two fields."""
    head = state.members(objective.head)
    learns = any(isinstance(x, Proxy) or any(map(state.is_array_state, x)) for x in head)
    in_torch = not isinstance(net, tuple)
    return ("net.weights", *["net.attributes"] * in_torch, *["objective.head"] * learns)


@optional_kernel
def _add_advantages(z: Array, q: Array) -> None:
    """Q(a) = V + A(a) − mean A, where V comes last in z."""
    n, actions, width = len(z), z.shape[1] - 1, z.shape[2]
    base = np.empty(width, f32)
    for i in range(n):
        for k in range(width):
            base[k] = z[i, actions, k]
        for action in range(actions):
            for k in range(width):
                base[k] -= z[i, action, k] * f32(1 / actions)
        for action in range(actions):
            for k in range(width):
                q[i, action, k] = base[k] + z[i, action, k]


@kernel
def pick(z: Array, actions: Array) -> Array:
    picked, n_actions = np.empty((len(actions), z.shape[1]), f32), len(z) // len(actions)
    for i, action in enumerate(actions):
        for k in range(z.shape[1]):
            picked[i, k] = z[i * n_actions + action, k]
    return picked


@kernel
def _spread(dz: Array, weights: Array, actions: Array, n_actions: int, dueling: bool) -> Array:
    """The gradient back through `pick` and `_add_advantages`."""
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
