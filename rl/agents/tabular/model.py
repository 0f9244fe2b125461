"""A table's model of its task: the outcomes that each state and action has had."""

from typing import NamedTuple

import numpy as np

from rl.agents.tiles import Place, Tiles
from rl.core import Array, Spec
from rl.jit import part

END = NONE = -1
MAX_OUTCOMES = 2**20  # beyond one for each pair
MAX_REMEMBERED = 2**21  # steps × tilings
SEEN, STORED = range(2)


@part
class Model(NamedTuple):
    """Each pair has a linked list of outcomes. Once the pool is full, a new one evicts the last."""

    counting: bool  # false: only the latest outcome is kept, as in the book
    first: Array  # by state and action
    tries: Array
    seen: Array  # the pairs that have been tried
    sizes: Array  # of `seen`, and of the pool
    spare: int  # outcomes that are no pair's first
    # The pool of outcomes.
    following: Array
    next_state: Array
    mask: Array
    reward: Array  # the mean
    times: Array
    rng: np.random.Generator

    def add(
        self, state: int, action: int, reward: float, to: int, ended: bool, mask: Array
    ) -> None:
        i, to = self.first[state, action], END if ended else to
        if i == NONE:
            self.seen[self.sizes[SEEN], 0], self.seen[self.sizes[SEEN], 1] = state, action
            self.sizes[SEEN] += 1
            self.first[state, action] = i = self.claim()
        while self.counting and self.following[i] != NONE and not self.is_outcome(i, to, mask):
            i = self.following[i]
        if self.times[i] and not (self.counting and self.is_outcome(i, to, mask)):
            if self.counting and self.sizes[STORED] - self.sizes[SEEN] < self.spare:
                self.following[i] = self.claim()
                i = self.following[i]
            self.tries[state, action] -= self.times[i]
            self.times[i] = 0
        self.next_state[i] = to
        for k in range(len(mask)):
            self.mask[i, k] = mask[k] > 0
        self.tries[state, action] += 1
        self.times[i] += 1
        if self.times[i] == 1:
            self.reward[i] = reward
        elif reward != self.reward[i]:
            self.reward[i] += (reward - self.reward[i]) / self.times[i]

    def sample(self) -> tuple[Place, int, float, Place, bool, Array]:
        """A pair from those tried, and an outcome as often as it came."""
        n = int(self.rng.random() * self.sizes[SEEN])
        state, action = self.seen[n, 0], self.seen[n, 1]
        i = self.first[state, action]
        if self.following[i] != NONE:
            left = int(self.rng.random() * self.tries[state, action]) - self.times[i]
            while left >= 0:
                i = self.following[i]
                left -= self.times[i]
        return (
            state,
            action,
            self.reward[i],
            self.next_state[i],
            self.next_state[i] == END,
            self.mask[i],
        )

    def is_outcome(self, i: int, to: int, mask: Array) -> bool:
        same = self.next_state[i] == to
        for k in range(len(mask) * (to != END)):
            same &= self.mask[i, k] == (mask[k] > 0)
        return same

    def claim(self) -> int:
        i = self.sizes[STORED]
        self.following[i], self.sizes[STORED] = NONE, i + 1
        return i


def make_model(
    spec: Spec, rng: np.random.Generator, rows: int, steps: int | None, counting: bool
) -> Model:
    shape, pairs = (rows, spec.n_actions), rows * spec.n_actions
    possible = pairs * (rows + 1) * 2 ** min(spec.masked * spec.n_actions, 20)
    spare = min(possible, MAX_OUTCOMES, steps or MAX_OUTCOMES) * counting
    n = pairs + spare
    by_pair = np.full(shape, NONE), np.zeros(shape, np.int64), np.zeros((pairs, 2), np.int64)
    links = np.zeros(n, np.int64), np.zeros(n, np.int64)
    outcomes = np.zeros((n, spec.masked * spec.n_actions), bool), np.zeros(n), np.zeros(n, np.int64)
    return Model(counting, *by_pair, np.zeros(2, np.int64), spare, *links, *outcomes, rng)


@part
class Memory(NamedTuple):
    """Tiles have no states to count outcomes by, so their model is the latest steps themselves."""

    tiles: Tiles
    here: Array
    there: Array
    action: Array
    reward: Array
    ended: Array
    mask: Array
    added: Array
    rng: np.random.Generator

    def add(
        self, here: Array, action: int, reward: float, there: Array, ended: bool, mask: Array
    ) -> None:
        i = self.added[0] % len(self.action)
        self.tiles.store(here, self.here, i)
        self.tiles.store(there, self.there, i)
        self.action[i], self.reward[i], self.ended[i] = action, reward, ended
        for k in range(len(mask)):
            self.mask[i, k] = mask[k] > 0
        self.added[0] += 1

    def sample(self) -> tuple[Place, int, float, Place, bool, Array]:
        i = int(self.rng.random() * min(self.added[0], len(self.action)))
        step = self.action[i], self.reward[i]
        return self.here[i], step[0], step[1], self.there[i], self.ended[i], self.mask[i]


def make_memory(spec: Spec, rng: np.random.Generator, tiles: Tiles, steps: int | None) -> Memory:
    n = min(MAX_REMEMBERED // tiles.tilings, steps or MAX_REMEMBERED)
    here, there = (np.zeros((n, tiles.tilings), np.int64) for _ in range(2))
    outcome = np.zeros(n), np.zeros(n, bool), np.zeros((n, spec.masked * spec.n_actions), bool)
    return Memory(tiles, here, there, np.zeros(n, np.int64), *outcome, np.zeros(1, np.int64), rng)
