"""A solution as labelled tables."""

from typing import Any

import numpy as np
import pandas as pd

from rl.core import Array
from rl.envs.finite import Mdp
from rl.errors import InputError, unknown
from rl.exact import solver


class Exact:
    """`v`, `q` and `policy` by state, `start_value`, and `after(n)`. No time limit applies.

    A terminal state's value is 0, and an illegal action's is NaN.
    """

    def __init__(self, mdp: Mdp, gamma: float, policy: Any) -> None:
        if isinstance(policy, str) and policy == "optimal":
            solution = solver.optimize(mdp, gamma)
        else:
            solution = solver.evaluate(mdp, gamma, _probabilities(mdp, policy))
        self.mdp, self.gamma = mdp, gamma
        states, actions = pd.Index(mdp.states, name="state"), pd.Index(mdp.actions, name="action")
        self.v = pd.Series(solution.v, states, name="V")
        self.q = pd.DataFrame(solution.q, states, actions)
        self.policy = pd.DataFrame(solution.policy, states, actions)
        self.start_value = float(solution.v[mdp.tables.starts] @ mdp.tables.start_probs)

    def after(self, steps: int) -> pd.Series:
        """The chance of being in each state after so many steps."""
        if not 0 <= steps <= 1_000_000:
            raise InputError("the number of steps must be from 0 to 1,000,000")
        chances = solver.distribution(self.mdp, self.policy.to_numpy(), steps)
        return pd.Series(chances, self.v.index, name=f"after {steps}")


def _probabilities(mdp: Mdp, policy: Any) -> Array:
    if isinstance(policy, str):
        if policy != "uniform":
            raise unknown("policy", policy, ["optimal", "uniform"])
        return solver.uniform_policy(mdp)
    if isinstance(policy, dict | pd.Series):  # an action's name for each state
        policy = pd.get_dummies(pd.Series(policy))
    if isinstance(policy, pd.DataFrame):
        policy = policy.rename(columns=str)
        policy = policy.astype(float).reindex(index=mdp.states, columns=mdp.actions).fillna(0)
    table = np.asarray(policy)
    if table.ndim == 1 and table.dtype.kind in "iu":
        table = table[:, None] == np.arange(len(mdp.actions))
    if table.shape != mdp.legal.shape:
        raise InputError(f"a policy has the shape {mdp.legal.shape}, or an action for each state")
    acting = mdp.acting
    table = table.astype(float) * mdp.legal
    wrong = acting & ~((abs(table.sum(axis=1) - 1) < 1e-6) & (table >= 0).all(axis=1))
    if wrong.any():
        state = mdp.states[wrong.argmax()]
        raise InputError(f"in state {state}, the policy's legal actions do not sum to 1")
    return table / np.where(acting, table.sum(axis=1), 1)[:, None]
