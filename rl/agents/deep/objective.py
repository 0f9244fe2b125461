"""From a network's outputs to action values, and from targets to the loss's gradient there."""

from typing import NamedTuple

import numpy as np

from rl import state
from rl.agents.deep.heads import Head
from rl.agents.proxy import Proxy
from rl.agents.tally import Tally
from rl.core import Array
from rl.jit import kernel, optional_kernel, part, shared, shared_kernel
from rl.jit.vector import Doubles, Matrix, f32, matrix


class Targets(NamedTuple):
    """For each example, the head is trained toward shift + discount × next_z."""

    mean: Array  # of that
    shift: Array
    discount: Array
    next_z: Array


@part
class Objective(NamedTuple):
    head: Head
    n_actions: int
    dueling: bool  # Wang et al. 2016
    tally: Tally
    scale: float = 1.0  # the network and the head learn values this many times the true ones

    @shared
    def q_values(self, outputs: Array) -> Matrix:
        flat = self.head.values(self.by_action(outputs)).astype(f32)
        if self.scale != 1:
            flat = _times(flat, 1 / self.scale).astype(f32)
        return matrix(flat, 0, len(flat) // self.n_actions, self.n_actions)

    def by_action(self, outputs: Array) -> Array:
        """A row of the head's width for each example and action."""
        n, width = len(outputs) * self.n_actions, self.head.width
        if not self.dueling:
            return matrix(outputs, 0, n, width)
        z = np.empty((n, width), f32)
        _add_advantages(outputs, self.n_actions, z)
        return z

    @shared
    def gradient(
        self, outputs: Array, actions: Array, weights: Array, targets: Targets
    ) -> tuple[Matrix, Doubles]:
        """The weighted mean loss's gradient at the outputs, and each example's priority."""
        z = pick(self.by_action(outputs), actions)
        shift = targets.shift if self.scale == 1 else _times(targets.shift, self.scale)
        losses, dz = self.head.loss(z, shift, targets.discount, targets.next_z)
        q, single = self.head.values(z), self.head.width == 1
        priorities = _tally(self.tally, losses, weights, q, self.scale, targets.mean, single)
        return _spread(dz, weights, actions, self.n_actions, self.dueling), priorities


def kept(net: object, objective: Objective) -> tuple[str, ...]:
    """What a finished run stores of an agent that has these two fields."""
    head = state.members(objective.head)
    learns = any(isinstance(x, Proxy) or any(map(state.is_array_state, x)) for x in head)
    in_torch = not isinstance(net, tuple)
    return ("net.weights", *["net.attributes"] * in_torch, *["objective.head"] * learns)


@kernel
def _tally(
    tally: Tally,
    losses: Array,
    weights: Array,
    q: Array,
    scale: float,
    targets: Array,
    by_error: bool,
) -> Doubles:
    """Logs the batch, and gives each example's priority: its TD error, or else its loss."""
    loss, value, priorities = 0.0, 0.0, np.empty(len(q))
    for i in range(len(q)):
        loss, value = loss + weights[i] * losses[i], value + q[i]
        priorities[i] = q[i] - scale * targets[i] if by_error else losses[i]
    if not abs(loss) < np.inf:
        raise FloatingPointError("the loss is no longer finite")
    tally.add(loss / len(q), value / len(q) / scale)
    return priorities


@optional_kernel
def _times(x: Array, factor: float) -> Doubles:
    return x.astype(np.float64) * factor


@optional_kernel
def _add_advantages(outputs: Array, actions: int, values: Array) -> None:
    """Q(a) = V + A(a) − mean A, where V is the last of an example's outputs."""
    n, width = len(outputs), values.shape[1]
    z, q = outputs.reshape(n, actions + 1, width), values.reshape(n, actions, width)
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


@shared_kernel
def pick(z: Array, actions: Array) -> Matrix:
    picked, n_actions = np.empty((len(actions), z.shape[1]), f32), len(z) // len(actions)
    if z.shape[1] == 1:  # the usual head, for which a loop would cost more than its body
        for i, action in enumerate(actions):
            picked[i, 0] = z[np.uint64(i * n_actions + action), 0]
        return picked
    for i, action in enumerate(actions):
        for k in range(z.shape[1]):
            picked[i, k] = z[i * n_actions + action, k]
    return picked


@kernel
def _spread(dz: Array, weights: Array, actions: Array, n_actions: int, dueling: bool) -> Matrix:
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
    return matrix(dy, 0, n, dy.size // n)
