"""Exact values from a task's sparse tables, for any discount up to and including 1.

At γ 1 a policy may never end. Its value is then infinite if it earns or loses on average, and
otherwise the mean of its partial sums. Policy iteration compares gain, then value, then the
next term of their series in 1 − γ (Puterman 1994, chapter 10), so it is right there too.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from rl.core import Array
from rl.envs.finite import Mdp, Tables
from rl.jit import bind, kernel

TOLERANCE = 1e-10  # relative, because a far goal's discounted value can be 1e-28
UNDERFLOW = 1e-300  # smaller values lose their digits, and would each cost a round to compare


class Solution(NamedTuple):
    v: Array
    q: Array  # NaN for an illegal action
    policy: Array  # (states, actions) probabilities


def uniform_policy(mdp: Mdp) -> Array:
    return mdp.legal / np.maximum(mdp.legal.sum(axis=1, keepdims=True), 1)


def evaluate(mdp: Mdp, gamma: float, policy: Array) -> Solution:
    """V and Q of a policy."""
    return _solution(mdp, policy, _terms(*_model(mdp, gamma), policy, gamma))


def optimize(mdp: Mdp, gamma: float) -> Solution:
    """V*, Q* and a deterministic policy that attains them."""
    model = _model(mdp, gamma)
    states, n_actions = mdp.legal.shape
    # Value iteration is cheap and gets close; each round of policy iteration costs a factoring.
    choice, near = np.zeros(states, np.int64), min(gamma, 1 - 1e-5)
    floor = np.full(states, mdp.tables.reward.min(initial=0) / (1 - near))
    bind(_warm_start, mdp.tables)(floor, choice, near)
    while True:
        policy = (np.arange(n_actions) == choice[:, None]) * mdp.legal.astype(float)
        terms = _terms(*model, policy, gamma)
        candidates = mdp.legal.copy()
        for _, q, size in terms:
            best = np.where(candidates, q, -np.inf).max(axis=1, keepdims=True)
            slack = TOLERANCE * np.where(candidates, size, 0).max(axis=1, keepdims=True)
            candidates &= q >= best - slack - UNDERFLOW
        worse = mdp.acting & ~candidates[np.arange(states), choice]
        if not worse.any():
            return _solution(mdp, policy, terms)
        choice[worse] = candidates[worse].argmax(axis=1)


def distribution(mdp: Mdp, policy: Array, steps: int) -> Array:
    """The chance of each state after so many steps. An ended episode stays where it ended."""
    t, n = mdp.tables, len(mdp.states)
    going, ending = (_mix(policy) @ _matrix(mdp, t.prob * ends) for ends in (~t.done, t.done))
    chain = sparse.bmat([[going, ending], [None, sparse.identity(n)]]).T.tocsr()
    chances = np.zeros(2 * n)
    chances[t.starts] = t.start_probs
    for _ in range(steps):
        chances, before = chain @ chances, chances
        if np.array_equal(chances, before):
            break
    return chances[:n] + chances[n:]


def _matrix(mdp: Mdp, weights: Array) -> sparse.csr_matrix:
    """From state-action pairs to next states."""
    t, shape = mdp.tables, (mdp.legal.size, len(mdp.states))
    matrix = sparse.csr_matrix((weights, t.next, t.first), shape, copy=True)
    matrix.eliminate_zeros()
    return matrix


def _mix(policy: Array) -> sparse.csr_matrix:
    """From states to state-action pairs."""
    pairs = np.flatnonzero(policy)
    where = pairs // policy.shape[1], pairs
    return sparse.csr_matrix((policy.ravel()[pairs], where), (len(policy), policy.size))


def _model(mdp: Mdp, gamma: float) -> tuple[sparse.csr_matrix, Array, Array]:
    """For each pair: its discounted successors, its mean reward and its chance of ending."""
    t, ones = mdp.tables, np.ones(len(mdp.states))
    rewards, ends = (_matrix(mdp, t.prob * x) @ ones for x in (t.reward, t.done))
    return _matrix(mdp, gamma * t.prob * ~t.done), rewards, ends


def _terms(
    successors: sparse.csr_matrix, rewards: Array, ends: Array, policy: Array, gamma: float
) -> list[tuple[Array, Array, Array]]:
    """Each term for states and for pairs, and the size of what was summed to get the latter."""
    mix = _mix(policy)
    chain = _Chain(mix @ successors, (mix @ ends > 0) | ~policy.any(axis=1) | (gamma < 1))
    gain, value, size = chain.solve(mix @ rewards)
    terms: list[tuple[Array, Array | float, Array]] = [
        (gain, 0.0, abs(gain)),
        (value, rewards, size),
    ]
    if gamma == 1:
        _, later, size = chain.solve(-value, size)
        terms.append((later, 0.0, size))
    return [
        (
            v,
            (r + successors @ v).reshape(policy.shape),
            (abs(r) + successors @ s).reshape(policy.shape),
        )
        for v, r, s in terms
    ]


def _solution(mdp: Mdp, policy: Array, terms: list[tuple[Array, Array, Array]]) -> Solution:
    (gain, q_gain, size), (v, q, _) = terms[:2]
    v = np.where(gain == 0, v, np.copysign(np.inf, gain))
    q = np.where(abs(q_gain) <= TOLERANCE * size, q, np.copysign(np.inf, q_gain))
    return Solution(v + 0.0, np.where(mdp.legal, q, np.nan), policy)


class _Chain:
    """A policy's Markov chain, factored once. One state of each endless class is pinned."""

    def __init__(self, steps: sparse.csr_matrix, leaks: Array) -> None:
        _, self.classes = connected_components(steps, connection="strong")
        source, target = steps.nonzero()
        leaving = source[self.classes[source] != self.classes[target]]
        endless = ~np.isin(self.classes, self.classes[np.r_[leaving, np.flatnonzero(leaks)]])
        self.pins = np.flatnonzero(endless)[np.unique(self.classes[endless], return_index=True)[1]]
        unpinned = np.ones(len(leaks))
        unpinned[self.pins] = 0
        system = sparse.identity(len(leaks)) - sparse.diags(unpinned) @ steps
        # Such a matrix needs no pivoting, and without it tiny values keep their digits.
        options = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
        self.lu = splu(system.tocsc(), "MMD_AT_PLUS_A", **options)
        visits = self.lu.solve(steps.T @ (1 - unpinned), "T") * endless
        self.stationary = visits / np.where(
            endless, np.bincount(self.classes, visits)[self.classes], 1
        )

    def solve(self, rewards: Array, sizes: Array | None = None) -> tuple[Array, Array, Array]:
        """The mean reward a step in the long run, the total beyond that, and the total's scale."""
        sizes = abs(rewards) if sizes is None else sizes
        gain, gain_size = self._long_run(rewards), self._long_run(sizes)
        gain[abs(gain) <= TOLERANCE * gain_size] = 0
        value, size = self._until_pinned(rewards - gain), self._until_pinned(sizes + gain_size)
        return gain, value - self._long_run(value), size + self._long_run(size)

    def _until_pinned(self, rewards: Array) -> Array:
        rewards[self.pins] = 0
        return self.lu.solve(rewards)

    def _long_run(self, values: Array) -> Array:
        means = np.zeros(len(values))
        means[self.pins] = np.bincount(self.classes, self.stationary * values)[
            self.classes[self.pins]
        ]
        return self.lu.solve(means) if len(self.pins) else means


@kernel
def backup(t: Tables, v: Array, state: int, gamma: float) -> tuple[float, int]:
    """The best one-step lookahead and its action; 0 in a terminal state."""
    top, choice = -np.inf, 0
    for action in range(t.n_actions):
        pair, total = state * t.n_actions + action, 0.0
        for i in range(t.first[pair], t.first[pair + 1]):
            total += t.prob[i] * (t.reward[i] + (0.0 if t.done[i] else gamma * v[t.next[i]]))
        if total > top and t.first[pair] < t.first[pair + 1]:
            top, choice = total, action
    return (top if top > -np.inf else 0.0), choice


@kernel
def _warm_start(t: Tables, v: Array, choice: Array, gamma: float) -> None:
    """In-place sweeps from below, in turn forward and backward, until the policy settles."""
    n = len(v)
    for sweep in range(min(2000, 10 + 1_000_000_000 // len(t.next))):
        settled = True
        for i in range(n):
            state = i if sweep % 2 else n - 1 - i
            value, choice[state] = backup(t, v, state, gamma)
            settled &= abs(value - v[state]) <= 1e-13 * abs(value)
            v[state] = value
        if settled:
            break
