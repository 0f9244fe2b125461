"""The range of a task's discounted returns, which a categorical head's support must hold."""

from collections.abc import Sequence

import numpy as np

from rl.core import Transition
from rl.envs.finite import Mdp
from rl.errors import InputError
from rl.exact import solver

MAX_SWEEPS = 2000


def of_table(mdp: Mdp, gamma: float, horizon: int) -> tuple[float, float]:
    """Of any one action and then optimal play: its luckiest and unluckiest, within four SDs."""
    t, n = mdp.tables, len(mdp.states)
    try:
        policy = solver.optimize(mdp, gamma).policy
    except InputError:  # its values are infinite
        policy = solver.uniform_policy(mdp)
    pair = np.arange(n * t.n_actions).repeat(np.diff(t.first))  # of each outcome
    state, onward = pair // t.n_actions, gamma * ~t.done
    chance = policy.ravel()[pair] * t.prob
    taken, met = chance > 0, (mdp.distance >= 0)[state]
    by_state = np.zeros((4, n))
    for _ in range(min(horizon if gamma == 1 else MAX_SWEEPS, MAX_SWEEPS)):
        later = by_state[:, t.next]
        mean = t.reward + onward * later[0]
        square = mean**2 + t.noise**2 + onward**2 * (later[1] - later[0] ** 2)
        low, high = (t.reward + 3 * x * t.noise + onward * y for x, y in zip((-1, 1), later[2:]))
        moments = [np.bincount(state, chance * x, n) for x in (mean, square)]
        new = np.array([*moments, np.full(n, np.inf), np.full(n, -np.inf)])
        np.minimum.at(new[2], state[taken], low[taken])
        np.maximum.at(new[3], state[taken], high[taken])
        new[np.isinf(new)] = 0
        if np.allclose(new, by_state, rtol=1e-6, atol=0):
            break
        by_state = new
    reach = 4 * np.sqrt(np.maximum(square - mean**2, 0))
    low, high = np.maximum(low, mean - reach)[met], np.minimum(high, mean + reach)[met]
    return _support(low.min(initial=0), high.max(initial=0))


def of_play(steps: Sequence[Transition], gamma: float, horizon: int) -> tuple[float, float]:
    """As if the usual reward came at each step, and the most extreme once."""
    rewards = np.array([t.reward for t in steps])
    usual = np.array([t.reward for t in steps if not t.terminated] or [0.0]).mean()
    lasting = usual * (horizon if gamma == 1 else 1 / (1 - gamma))
    return _support(min(lasting, rewards.min(), 0), max(lasting, rewards.max(), 0))


def _support(low: float, high: float) -> tuple[float, float]:
    return (float(f"{low:.4g}"), float(f"{high:.4g}")) if high > low else (-1.0, 1.0)
