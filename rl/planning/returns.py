"""The range of a task's discounted returns, which a categorical head's support must hold."""

from collections.abc import Sequence

import numpy as np

from rl.core import Transition
from rl.envs.finite import Mdp

MAX_SWEEPS = 2000


def of_table(mdp: Mdp, gamma: float, horizon: int) -> tuple[float, float]:
    """From the worst luck after any one action and careful play, to the best luck."""
    t, n = mdp.tables, len(mdp.states)
    pairs = np.flatnonzero(np.diff(t.first))
    starts, states, onward = t.first[pairs], pairs // t.n_actions, gamma * ~t.done
    met = (mdp.distance >= 0)[states].repeat(np.diff(t.first)[pairs])
    ends = []
    for luck, reward in (np.minimum, t.reward - 3 * t.noise), (np.maximum, t.reward + 3 * t.noise):
        values = np.zeros(n)
        for _ in range(min(horizon if gamma == 1 else MAX_SWEEPS, MAX_SWEEPS)):
            returns, later = reward + onward * values[t.next], np.full(n, -np.inf)
            np.maximum.at(later, states, luck.reduceat(returns, starts))
            later[later == -np.inf] = 0
            if np.allclose(later, values, rtol=1e-6, atol=0):
                break
            values = later
        ends.append(luck.reduce(returns[met], initial=0))
    return _support(*ends)


def of_play(steps: Sequence[Transition], gamma: float, horizon: int) -> tuple[float, float]:
    """As if the usual reward came at each step, and the most extreme once."""
    rewards = np.array([t.reward for t in steps])
    usual = np.array([t.reward for t in steps if not t.terminated] or [0.0]).mean()
    lasting = usual * (horizon if gamma == 1 else 1 / (1 - gamma))
    return _support(min(lasting, rewards.min(), 0), max(lasting, rewards.max(), 0))


def _support(low: float, high: float) -> tuple[float, float]:
    return (float(f"{low:.4g}"), float(f"{high:.4g}")) if high > low else (-1.0, 1.0)
