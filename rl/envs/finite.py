"""A finite task is data: one class steps it, and the solver reads the same tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rl.core import Array, Spec
from rl.errors import InputError
from rl.jit import bind, kernel, optional_kernel, part
from rl.jit.vector import read_only

MAX_STATES = 250_000
MAX_PAIRS = 4_000_000


@part
class Tables(NamedTuple):
    """Action a in state s has the outcomes first[p] to first[p + 1], with p = s * n_actions + a.

    An action without outcomes is illegal, and a state without actions is terminal.
    """

    n_actions: int
    first: Array
    next: Array
    prob: Array
    reward: Array  # the mean
    noise: Array  # its standard deviation
    done: Array
    starts: Array
    start_probs: Array


@dataclass(frozen=True, eq=False)
class Mdp:
    tables: Tables
    states: Sequence[Any]
    actions: Sequence[str]
    sizes: tuple[int, ...] = ()
    features: Array | None = None
    cells: Array | None = None  # a grid's map characters; state = row * width + column
    max_steps: int = 200

    @cached_property
    def legal(self) -> Array:
        return (np.diff(self.tables.first) > 0).reshape(len(self.states), len(self.actions))

    @cached_property
    def acting(self) -> Array:
        """Marks the states that are not terminal."""
        return np.asarray(self.legal.any(axis=1))

    @cached_property
    def distance(self) -> Array:
        """The fewest steps from a start to each state in which the agent acts, or else -1."""
        distance = np.full(len(self.states), -1)
        bind(_fill_distances, self.tables)(distance, distance.copy())
        return distance

    @cached_property
    def always_can_end(self) -> bool:
        """Whether some actions end the episode from each state that can be reached."""
        from scipy.sparse import coo_matrix, csgraph

        t, n = self.tables, len(self.states)
        origins = np.arange(n).repeat(t.n_actions).repeat(np.diff(t.first))
        backwards = coo_matrix((t.prob, (np.where(t.done, n, t.next), origins)), (n + 1, n + 1))
        ending = csgraph.breadth_first_order(backwards.tocsr(), n, return_predecessors=False)
        return bool(np.isin(np.flatnonzero(self.distance >= 0), ending).all())

    @cached_property
    def spec(self) -> Spec:
        legal = self.legal | ~self.acting[:, None]
        return Spec(
            len(self.actions),
            sizes=self.sizes or (len(self.states),),
            features=self.features,
            legal=None if legal.all() else legal,
        )

    def likeliest_path(self, policy: Array) -> list[int]:
        """The states visited by likeliest actions and outcomes, until the path ends or loops."""
        t = self.tables
        path, seen, done = [int(t.starts[0])], set(), False
        while not done and path[-1] not in seen:
            seen.add(path[-1])
            pair = path[-1] * t.n_actions + policy[path[-1]].argmax()
            i = t.first[pair] + t.prob[t.first[pair] : t.first[pair + 1]].argmax()
            path.append(int(t.next[i]))
            done = t.done[i]
        return path


def time_limit(n_states: int, depth: float) -> int:
    """Long enough to wander, short enough that an exact regret stays cheap."""
    return int(max(200, min(10 * n_states, 50 * depth), 3 * depth))


def expected_depth(mdp: Mdp) -> float:
    """The steps to the furthest state, or to the best reward if unlikely moves put it further."""
    from scipy.sparse import coo_matrix, csgraph

    t, n = mdp.tables, len(mdp.states)
    origins = np.arange(n).repeat(t.n_actions).repeat(np.diff(t.first))
    # A move that is tried until it succeeds takes 1 / p steps. Of equal moves the likeliest counts.
    order = np.flatnonzero(~t.done)[np.argsort(-t.prob[~t.done], kind="stable")]
    moves = order[np.unique(origins[order] * n + t.next[order], return_index=True)[1]]
    graph = coo_matrix((1 / t.prob[moves], (origins[moves], t.next[moves])), (n, n)).tocsr()
    steps = csgraph.dijkstra(graph, indices=t.starts, min_only=True)[origins] + 1 / t.prob
    best = t.reward == t.reward[np.isfinite(steps)].max()
    return max(int(mdp.distance.max()) + 1, min(float(steps[best].min()), 1e5))


def check_size(n_states: int, n_actions: int) -> None:
    if n_states > MAX_STATES or n_states * n_actions > MAX_PAIRS:
        raise InputError(
            f"{n_states:,} states with {n_actions:,} actions is past the limit of "
            f"{MAX_STATES:,} states and {MAX_PAIRS:,} state-action pairs"
        )


def make_tables(start: Array, n_actions: int, outcomes: Any) -> Tables:
    """`outcomes` has the columns state, action, next, probability, reward, noise and done."""
    check_size(len(start), n_actions)
    columns = np.asarray(outcomes, float).T
    columns = columns[:, columns[3] > 0]
    pair = (columns[0] * n_actions + columns[1]).astype(np.int64)
    _, _, following, prob, reward, noise, done = columns[:, np.argsort(pair, kind="stable")]
    first = np.r_[0, np.cumsum(np.bincount(pair, minlength=len(start) * n_actions))]
    starts = np.flatnonzero(start)
    arrays = first, following.astype(np.int64), prob, reward, noise, done > 0, starts, start[starts]
    return Tables(n_actions, *(read_only(np.ascontiguousarray(x)) for x in arrays))


@kernel
def _fill_distances(t: Tables, distance: Array, queue: Array) -> None:
    head = tail = 0
    for s in t.starts:
        distance[s], queue[tail], tail = 0, s, tail + 1
    while head < tail:
        s, head = queue[head], head + 1
        for i in range(t.first[s * t.n_actions], t.first[(s + 1) * t.n_actions]):
            if not t.done[i] and distance[t.next[i]] < 0:
                distance[t.next[i]], queue[tail], tail = distance[s] + 1, t.next[i], tail + 1


@optional_kernel
def _normal(rng: np.random.Generator) -> float:
    return rng.standard_normal()


@part
class FiniteEnv(NamedTuple):
    tables: Tables
    state: Array
    rng: np.random.Generator

    def reset(self) -> int:
        t = self.tables
        state = t.starts[self.draw(t.start_probs, 0, len(t.starts))]
        self.state[0] = state
        return state

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        t = self.tables
        pair = self.state[0] * t.n_actions + action
        if t.first[pair] == t.first[pair + 1]:
            raise ValueError("the agent chose an action that is illegal in this state")
        i = self.draw(t.prob, t.first[pair], t.first[pair + 1])
        reward = t.reward[i]
        if t.noise[i] > 0:
            reward += t.noise[i] * _normal(self.rng)
        self.state[0] = t.next[i]
        return t.next[i], reward, t.done[i], False

    def draw(self, probs: Array, i: int, stop: int) -> int:
        if stop - i > 1:
            left = self.rng.random() - probs[i]
            while left >= 0 and i < stop - 1:
                i += 1
                left -= probs[i]
        return i
