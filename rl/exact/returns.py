"""The expected undiscounted return of a finite task's worst, random and best policies."""

import numpy as np

from rl.envs.finite import Mdp

MAX_WORK = 3 * 10**7  # outcomes × steps, which is a fraction of a second


def expected_returns(mdp: Mdp, horizon: int) -> dict[str, float]:
    """Within the time limit, by backward induction. Empty if the task is too large."""
    t, n = mdp.tables, len(mdp.states)
    if max(len(t.next), 10_000) * horizon > MAX_WORK:
        return {}
    pair, legal = np.arange(n * t.n_actions).repeat(np.diff(t.first)), mdp.legal
    paid, onward = np.bincount(pair, t.prob * t.reward, legal.size), t.prob * ~t.done
    values = np.zeros((3, n))
    for _ in range(horizon):
        low, mean, high = (
            (paid + np.bincount(pair, onward * v[t.next], legal.size)).reshape(legal.shape)
            for v in values
        )
        values[0] = low.min(axis=1, where=legal, initial=np.inf)
        values[1] = mean.sum(axis=1) / np.maximum(legal.sum(axis=1), 1)
        values[2] = high.max(axis=1, where=legal, initial=-np.inf)
        values[:, ~mdp.acting] = 0
    names = "lowest_return", "random_return", "highest_return"
    return dict(zip(names, (values[:, t.starts] @ t.start_probs).tolist()))
