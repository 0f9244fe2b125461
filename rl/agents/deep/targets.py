"""TD targets: what Q(S, A) moves toward."""

from typing import NamedTuple, Protocol

import numpy as np

from rl.core import Array
from rl.jit import kernel, part
from rl.loop import highest


class Sample(NamedTuple):
    """One transition of a batch. Arrays have a value for each action, -inf if it is illegal."""

    action: int
    reward: float  # the discounted sum over n steps
    discount: float  # γⁿ, or 0 after a terminal state
    next_q: Array  # Q⁻(S′, ·), from the target network
    choosing_q: Array  # Q(S′, ·) from the online network under agent.double, and else next_q
    target_q: Array  # Q⁻(S, ·)
    next_policy: Array  # the explorer's chances, given choosing_q


class TdTarget(Protocol):
    def target(self, t: Sample) -> float: ...


@kernel
def argmax(values: Array) -> int:
    choice, top = 0, values[0]
    for action in range(1, len(values)):
        choice, top = (action, values[action]) if values[action] > top else (choice, top)
    return choice


@part
class Max(NamedTuple):
    """R + γ Q⁻(S′, argmax Q(S′, ·)): Q-learning's, or Double DQN's (van Hasselt et al. 2016)."""

    def target(self, t: Sample) -> float:
        return t.reward + t.discount * t.next_q[argmax(t.choosing_q)]


@part
class Expected(NamedTuple):
    """R + γ Σ π(a | S′) Q⁻(S′, a): Expected SARSA's."""

    def target(self, t: Sample) -> float:
        future = 0.0
        for chance, value in zip(t.next_policy, t.next_q):
            future += chance * value if chance > 0 else 0.0
        return t.reward + t.discount * future


@kernel
def _soft_maximum(values: Array, tau: float) -> float:
    """τ log Σ exp(Q / τ), so that τ log π(a) = Q(a) − this."""
    top, total = highest(values), 0.0
    for value in values:
        total += np.exp((value - top) / tau)
    return top + tau * np.log(total)


@part
class Munchausen(NamedTuple):
    """R + α clip(τ log π(A | S), l, 0) + γ Σ π(a | S′) [Q⁻(S′, a) − τ log π(a | S′)]

    with π = softmax(Q⁻ / τ) (Vieillard et al. 2020).
    """

    tau: float
    alpha: float
    floor: float

    def target(self, t: Sample) -> float:
        bonus = max(t.target_q[t.action] - _soft_maximum(t.target_q, self.tau), self.floor)
        future, soft = 0.0, _soft_maximum(t.choosing_q, self.tau)
        for choosing, value in zip(t.choosing_q, t.next_q):
            if value > -np.inf:
                future += np.exp((choosing - soft) / self.tau) * (value - (choosing - soft))
        return t.reward + self.alpha * bonus + t.discount * future
