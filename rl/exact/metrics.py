"""How far an agent's values and greedy policy are from the truth."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rl.core import Agent, Array
from rl.envs.finite import Mdp, Tables
from rl.exact.returns import expected_returns
from rl.exact.solver import backup, optimize
from rl.jit import bind, compile_ahead, kernel, part, shared_kernel
from rl.loop import best, highest

CHEAP = 2_000_000  # table entries that one measurement may visit


@part
class Scorer(NamedTuple):
    tables: Tables
    gamma: float
    horizon: int
    negligible: float  # discounted probability that no longer counts
    states: Array  # those reachable and not terminal
    q_star: Array  # -inf for an illegal action
    q: Array  # the values being scored
    mass: Array
    frontier: Array


class Truth:
    def __init__(self, mdp: Mdp, gamma: float, horizon: int) -> None:
        t, n = mdp.tables, len(mdp.states)
        solution = optimize(mdp, gamma)
        states = np.flatnonzero((mdp.distance >= 0) & mdp.acting)
        self.finite = bool(np.isfinite(solution.q[states][mdp.legal[states]]).all())
        q_star = np.where(mdp.legal, solution.q, -np.inf)
        scratch = np.where(mdp.legal, solution.policy, -np.inf), np.zeros((2, n))
        self.best = float(bind(_best_return, t)(n, gamma, horizon))
        # Tolerances follow the best return, which a far goal and a discount can make tiny.
        self.scale = abs(self.best) or 1.0
        self.scorer = Scorer(
            t,
            gamma,
            horizon,
            1e-16 * min(1.0, self.scale),
            states,
            q_star,
            *scratch,
            np.zeros((2, n), int),
        )
        self.facts = {
            "best_return": self.best,
            "regret_floor": self._regret(float(bind(_return, self.scorer)())),
        }
        self.facts |= expected_returns(mdp, horizon)
        if self.finite:
            self.facts["start_value"] = float(solution.v[t.starts] @ t.start_probs)
        steps = (
            horizon
            if gamma == 1
            else min(horizon, math.ceil(-math.log(self.scorer.negligible or 1e-300) / (1 - gamma)))
        )
        self.period = math.ceil(len(t.next) * steps / CHEAP)  # in evaluations

    def meter(self, agent: Agent) -> Callable[[], dict[str, float]]:
        valued = getattr(agent, "values_only", agent)
        compile_ahead(score := bind(_score, valued, self.scorer))
        compares = self.finite and getattr(agent, "estimates_values", True)

        def measure() -> dict[str, float]:
            earned, error, bias = map(float, score())
            gaps = {"exact/q_error": error, "exact/q_bias": bias} if compares else {}
            return {"exact/regret": self._regret(earned), **gaps}

        return measure

    def _regret(self, earned: float) -> float:
        regret = self.best - earned
        return regret if regret > 1e-11 * self.scale else 0.0


truth = lru_cache(maxsize=4)(Truth)


def _score(agent: Agent, s: Scorer) -> tuple[float, float, float]:
    for state in s.states:
        _note(s.q[state], agent.q_values(state))
    error, bias = _gaps(s)
    return _return(s), error, bias


@kernel
def _note(row: Array, values: Array) -> None:
    if len(values) != len(row):
        raise ValueError("q_values must give one value for each action")
    for action in range(len(row)):
        row[action] = values[action]
        if np.isnan(row[action]):
            raise FloatingPointError("the action values are no longer finite")


@shared_kernel
def _gaps(s: Scorer) -> tuple[float, float]:
    t, squares, count, bias = s.tables, 0.0, 0, 0.0
    for state in s.states:
        for action in range(t.n_actions):
            if s.q_star[state, action] > -np.inf:
                squares += (s.q[state, action] - s.q_star[state, action]) ** 2
                count += 1
    for i, state in enumerate(t.starts):
        bias += t.start_probs[i] * (highest(s.q[state]) - highest(s.q_star[state]))
    return math.sqrt(squares / max(count, 1)), bias


@shared_kernel
def _return(s: Scorer) -> float:
    """The greedy policy's expected discounted return within the horizon, ties shared equally.

    Follows only the states that the policy can be in, so a single path costs only its length.
    """
    t, total, size = s.tables, 0.0, len(s.tables.starts)
    mass, next_mass, here, there = s.mass[0], s.mass[1], s.frontier[0], s.frontier[1]
    s.mass.fill(0)
    for i, state in enumerate(t.starts):
        here[i], mass[state] = state, t.start_probs[i]
    for _ in range(s.horizon):
        reached, left = 0, 0.0
        for state in here[:size]:
            first, ties = best(s.q[state])
            share, mass[state] = mass[state] / ties, 0.0
            for action in range(first, t.n_actions):
                if s.q[state, action] != s.q[state, first]:
                    continue
                pair = state * t.n_actions + action
                for i in range(t.first[pair], t.first[pair + 1]):
                    total += share * t.prob[i] * t.reward[i]
                    onward = share * t.prob[i] * s.gamma
                    if not t.done[i] and onward > 1e-20 * s.negligible:
                        if next_mass[t.next[i]] == 0:
                            there[reached], reached = t.next[i], reached + 1
                        next_mass[t.next[i]] += onward
                        left += onward
        if left < s.negligible:
            break
        mass, next_mass, here, there, size = next_mass, mass, there, here, reached
    return total


@kernel
def _best_return(t: Tables, n: int, gamma: float, horizon: int) -> float:
    """Backward induction: the best policy may change as the time limit nears."""
    v, later = np.zeros(n), np.zeros(n)
    for _ in range(horizon):
        v, later, settled = later, v, True
        for state in range(n):
            v[state] = backup(t, later, state, gamma)[0]
            settled &= abs(v[state] - later[state]) <= 1e-16 * abs(v[state])
        if settled:
            break
    total = 0.0
    for i, state in enumerate(t.starts):
        total += t.start_probs[i] * v[state]
    return total
