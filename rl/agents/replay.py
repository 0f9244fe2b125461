"""A ring of transitions, read back as n-step returns: uniformly, in order or by priority."""

from typing import Any, NamedTuple

import numpy as np

from rl.agents.sum_tree import by_priority, reprioritize, set_priority
from rl.core import Array, Spec, Transition
from rl.errors import InputError
from rl.jit import kernel, part
from rl.jit.vector import as_row, prefetch
from rl.state import restore, snapshot

UNIFORM, RECENT, PRIORITIZED = range(3)
GOES_ON, TRUNCATED, TERMINATED = range(3)
FREE, USED = range(2)
MAX_BYTES = 32 * 2**30
STEP = np.dtype(  # one record, so that a random row misses the cache once
    [
        ("reward", "f8"),
        ("action", "i4"),
        ("place", "u4"),  # of the next observation in the pool, counting from 1; else 0
        ("end", "u1"),
    ]
)
_BY_ROW = "obs", "steps", "next_legal"


class Batch(NamedTuple):
    obs: Array
    action: Array
    reward: Array  # the discounted sum over n steps, or up to the episode's end
    next_obs: Array
    discount: Array  # what next_obs's value counts for: 0 after a terminal state


@part
class Ring(NamedTuple):
    """A row's next observation is the following row's own, unless it lies in the pool.

    The pool holds the latest, and those that no transition went on from, as at a time limit. Places
    are used again before new ones are, so most of it never takes up memory.
    """

    obs: Array
    steps: Array  # of STEP
    pool: Array
    free: Array  # a stack of the places that were given back
    sizes: Array  # of that stack, and of the part of the pool that was ever used
    next_legal: Array  # each row's mask, if `legal` has any
    legal: Array  # the latest mask of each discrete state, if it must be stored; else empty
    n_step: int
    gamma: float


@kernel
def copy_row(to: Array, i: int, source: Array, j: int) -> None:
    for k in range(source.shape[1]):
        to[i, k] = source[j, k]


@kernel
def ending(t: Transition) -> int:
    return TERMINATED if t.terminated else TRUNCATED if t.truncated else GOES_ON


@kernel
def _same_row(a: Array, i: int, b: Array, j: int) -> bool:
    same = True
    for k in range(a.shape[1]):
        same &= a[i, k] == b[j, k]
    return same


@kernel
def _release(ring: Ring, step: Any) -> None:
    if step["place"]:
        ring.free[ring.sizes[FREE]], step["place"] = step["place"], 0
        ring.sizes[FREE] += 1


@kernel
def _put(ring: Ring, row: int, t: Transition) -> None:
    copy_row(ring.obs, row, as_row(t.obs), 0)
    step, last = ring.steps[row], ring.steps[row - 1]  # nothing reads what follows a terminal state
    if last["end"] == TERMINATED or _same_row(ring.obs, row, ring.pool, last["place"]):
        _release(ring, last)
    _release(ring, step)
    if ring.sizes[FREE]:
        ring.sizes[FREE] -= 1
        step["place"] = ring.free[ring.sizes[FREE]]
    else:
        ring.sizes[USED] += 1
        step["place"] = ring.sizes[USED]
    copy_row(ring.pool, step["place"], as_row(t.next_obs), 0)
    if len(ring.legal):
        copy_row(ring.next_legal, row, ring.legal, int(ring.pool[step["place"], 0]))
    step["action"], step["reward"], step["end"] = t.action, t.reward, ending(t)


@kernel
def _fetch(ring: Ring, row: int) -> None:
    prefetch(ring.obs, row)
    prefetch(ring.steps, row)
    prefetch(ring.obs, row + 1)
    prefetch(ring.steps, row + 1)


@kernel
def _gather(ring: Ring, rows: Array) -> Batch:
    for row in rows:  # all at once; waiting for each row in turn would be a sixth of a step
        _fetch(ring, row)
    n, capacity = len(rows), len(ring.steps)
    obs = np.empty((n, ring.obs.shape[1]), ring.obs.dtype)
    next_obs = np.empty((n, ring.obs.shape[1] + ring.legal.shape[1]), ring.obs.dtype)
    action, reward, discount = np.empty(n, np.int64), np.empty(n), np.empty(n)
    for i, row in enumerate(rows):
        copy_row(obs, i, ring.obs, row)
        step = ring.steps[row]
        action[i], reward[i], discount[i] = step["action"], step["reward"], ring.gamma
        for _ in range(ring.n_step - 1):
            if step["end"] != GOES_ON:
                break
            row = (row + 1) % capacity
            step = ring.steps[row]
            reward[i] += discount[i] * step["reward"]
            discount[i] *= ring.gamma
        if step["place"]:
            copy_row(next_obs, i, ring.pool, step["place"])
        else:
            copy_row(next_obs, i, ring.obs, row + 1 if row + 1 < capacity else 0)
        for k in range(ring.legal.shape[1]):
            next_obs[i, 1 + k] = ring.next_legal[row, k]
        if step["end"] == TERMINATED:
            discount[i] = 0.0
    return Batch(obs, action, reward, next_obs, discount)


@kernel
def _row_at(draw: float, first: int, size: int, capacity: int) -> int:
    row = first + int(draw * size)
    return row if row < capacity else row - capacity


@kernel
def _by_position(draws: Array, first: int, size: int, capacity: int, rows: Array) -> None:
    first %= capacity
    for i in range(len(draws)):
        rows[i] = _row_at(draws[i], first, size, capacity)


@part
class Replay(NamedTuple):
    """A transition can be drawn once the n - 1 after it are in."""

    ring: Ring
    added: Array
    sampling: int
    batch_size: int
    tree: Array  # priorities (Schaul et al. 2016); tree[0] is the highest so far
    alpha: float
    rng: np.random.Generator
    foreseen: Array  # a uniform batch's random numbers; the first is NaN unless they are drawn

    def add(self, t: Transition) -> None:
        added, capacity = self.added[0], len(self.ring.steps)
        _put(self.ring, added % capacity, t)
        self.added[0] = added + 1
        if self.sampling == PRIORITIZED:
            set_priority(self.tree, added % capacity, 0.0)
            if self.size() > 0:
                set_priority(self.tree, (added + 1 - self.ring.n_step) % capacity, self.tree[0])

    def size(self) -> int:
        return min(self.added[0], len(self.ring.steps)) - self.ring.n_step + 1

    def sample(self, beta: float) -> tuple[Array, Array]:
        """Rows, and the weights that correct for priorities."""
        size, stop = self.size(), self.added[0] - self.ring.n_step + 1
        in_order = self.sampling == RECENT
        size = min(size, self.batch_size) if in_order else size
        n = size if in_order else self.batch_size
        draws, rows, weights = np.empty(n), np.empty(n, np.int64), np.empty(n)
        drawn = len(self.foreseen) > 0 and not np.isnan(self.foreseen[0])
        for i in range(n):
            draw = (i + 0.5) / n if in_order else self.foreseen[i] if drawn else self.rng.random()
            draws[i], weights[i] = draw, 1.0
        if drawn:
            self.foreseen[0] = np.nan
        if self.sampling == PRIORITIZED:
            by_priority(self.tree, draws, beta, rows, weights)
        else:
            _by_position(draws, stop - size, size, len(self.ring.steps), rows)
        return rows, weights

    def foresee(self, steps: int) -> None:
        """Draws the batch that is sampled after so many steps, and begins to load its rows.

        Call it at most once after each `sample`, and only if nothing else draws on `rng`.
        """
        added, capacity = self.added[0] + steps, len(self.ring.steps)
        held = min(added, capacity)
        first, size = (added - held) % capacity, held - self.ring.n_step + 1
        for i in range(len(self.foreseen)):
            self.foreseen[i] = draw = self.rng.random()
            _fetch(self.ring, _row_at(draw, first, size, capacity))

    def gather(self, rows: Array) -> Batch:
        return _gather(self.ring, rows)

    def update_priorities(self, rows: Array, errors: Array) -> None:
        if self.sampling == PRIORITIZED:
            reprioritize(self.tree, rows, errors, self.alpha)

    def state_dict(self) -> dict[str, Any]:
        """Without the rows that were never written."""
        arrays = {name: getattr(self.ring, name)[: self.added[0]] for name in _BY_ROW}
        used = self.ring.sizes[USED] + 1
        arrays |= {name: getattr(self.ring, name)[:used] for name in ("pool", "free")}
        own = {"added": self.added, "tree": self.tree, "rng": snapshot(self.rng)}
        own["foreseen"] = self.foreseen
        return own | {"ring": arrays | {"sizes": self.ring.sizes}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in "added", "tree", "rng":
            restore(getattr(self, name), state[name])
        # An older state has none, and one under init_from may have another batch size.
        drawn = state.get("foreseen", ())
        self.foreseen[:] = drawn if len(drawn) == len(self.foreseen) else np.nan
        for name, rows in state["ring"].items():
            getattr(self.ring, name)[: len(rows)] = rows


def stored_type(spec: Spec) -> np.dtype[Any]:
    return np.dtype(np.int64 if spec.sizes else spec.dtype)


def stored_masks(spec: Spec) -> Array:
    """Where the task keeps each discrete state's latest mask, if it may change."""
    return spec.legal if spec.masked and spec.legal is not None else np.zeros((0, 0), bool)


def make_replay(
    spec: Spec,
    rng: np.random.Generator,
    capacity: int,
    batch_size: int,
    n_step: int = 1,
    sampling: int = UNIFORM,
    alpha: float = 0.6,
) -> Replay:
    legal, dtype = stored_masks(spec), stored_type(spec)
    size = capacity * (spec.stored_width * dtype.itemsize + legal.shape[1] + STEP.itemsize)
    if size > MAX_BYTES:
        raise InputError(
            f"a replay buffer of {size / 2**30:,.0f} GiB is past the limit of "
            f"{MAX_BYTES // 2**30} GiB; lower agent.buffer_size"
        )
    ring = Ring(
        obs=np.zeros((capacity, spec.stored_width), dtype),
        steps=np.zeros(capacity, STEP),
        pool=np.zeros((capacity + 1, spec.stored_width), dtype),
        free=np.zeros(capacity, np.uint32),
        sizes=np.zeros(2, np.int64),
        next_legal=np.zeros((capacity, legal.shape[1]), bool),
        legal=legal,
        n_step=n_step,
        gamma=spec.gamma,
    )
    tree = np.zeros(2 << (capacity - 1).bit_length() if sampling == PRIORITIZED else 1)
    tree[0] = 1.0
    foreseen = np.full(batch_size if sampling == UNIFORM else 0, np.nan)
    return Replay(ring, np.zeros(1, np.int64), sampling, batch_size, tree, alpha, rng, foreseen)
