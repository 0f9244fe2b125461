"""Where a table keeps an observation's values: its *place*, in one row or in a row per tiling.

Tile coding (Sutton and Barto 2018, section 9.5.4) lays several offset grids over the observations.
A value is the mean of its tiles, and each of them takes the whole step. That is the same as the
book's sum with its learning rate divided by the number of tilings.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rl.agents.rows import MAX_TABLE, Bins, States, in_bins, ranges, rows_for
from rl.core import Array, Observation, Spec
from rl.errors import InputError
from rl.jit import kernel, part
from rl.jit.vector import read_only

MAX_WIDTH = 128  # of an observation; past it, hardly two would share a tile
PRIME = 2**31 - 1
Place = Any


@part
class OneRow(NamedTuple):
    """The plain table."""

    rows: States | Bins
    size: int
    tilings: int = 1

    def row(self, obs: Observation) -> int:
        return self.rows.row(obs)

    def place(self, obs: Observation) -> Place:
        return self.rows.row(obs)

    def values(self, q: Array, place: int) -> Array:
        return q[place]

    def value(self, q: Array, place: int, action: int) -> float:
        return q[place, action]

    def add(self, q: Array, place: int, action: int, change: float) -> None:
        q[place, action] += change

    def nth(self, place: int, tiling: int) -> int:
        return place

    def store(self, place: int, places: Array, i: int) -> None:
        places[i, 0] = place

    def recall(self, places: Array, i: int) -> int:
        return places[i, 0]


@part
class Tiles(NamedTuple):
    size: int
    tilings: int  # each has an equal share of the rows
    bins: Array
    low: Array
    high: Array
    shifts: Array  # (dimensions, tilings), in tiles
    strides: Array  # of each dimension, in a tiling's rows; at random, if they are hashed
    hashed: bool

    def row(self, obs: Array) -> int:
        if self.tilings:  # always, but numba needs a value's type
            raise ValueError("an observation has a row in each tiling; set agent.tilings=1")
        return 0

    def place(self, obs: Array) -> Place:
        rows, share = np.zeros(self.tilings, np.int64), self.size // self.tilings
        for d, bins in enumerate(self.bins):
            at = min(in_bins(obs[d], self.low[d], self.high[d], bins), bins - 1e-6)
            for k in range(len(rows)):
                rows[k] += int(at + self.shifts[d, k]) * self.strides[d]
        for k in range(len(rows)):
            rows[k] = k * share + (_hash(rows[k], k, share) if self.hashed else rows[k])
        return rows

    def values(self, q: Array, place: Array) -> Array:
        values = np.empty(q.shape[1])
        for action in range(len(values)):
            values[action] = self.value(q, place, action)
        return read_only(values)  # a change to it would not reach the table

    def value(self, q: Array, place: Array, action: int) -> float:
        total = 0.0
        for row in place:
            total += q[row, action]
        return total / len(place)

    def add(self, q: Array, place: Array, action: int, change: float) -> None:
        for row in place:
            q[row, action] += change

    def nth(self, place: Array, tiling: int) -> int:
        return place[tiling]

    def store(self, place: Array, places: Array, i: int) -> None:
        for k, row in enumerate(place):
            places[i, k] = row

    def recall(self, places: Array, i: int) -> Array:
        return places[i]


@kernel
def _hash(key: int, tiling: int, size: int) -> int:
    """Another in each tiling, so that two observations hardly collide in all of them."""
    return key % PRIME * ((1 + 2654435761 * tiling) % PRIME) % PRIME % size


def places_for(spec: Spec, bins: int, tilings: int, max_tiles: int) -> OneRow | Tiles:
    if spec.sizes or tilings == 1 or has_a_row_for_each(spec, bins):
        rows = rows_for(spec, bins)
        return OneRow(rows, rows.size)
    if spec.width > MAX_WIDTH:
        raise InputError(
            f"an observation of {spec.width} numbers is past the limit of {MAX_WIDTH} for tiles; "
            "use agent=dqn"
        )
    if max_tiles < tilings:
        raise InputError("agent.max_tiles must be at least agent.tilings")
    low, high, whole = ranges(spec, bins)
    own = whole & (high - low < max(bins, 16))  # a tile for each of a few whole numbers
    counts = np.where(own, high - low + 1, bins).astype(np.int64)
    # Odd multiples, so that the tilings do not all move along the diagonal.
    shifts = np.outer(2 * np.arange(spec.width) + 1, np.arange(tilings)) % tilings / tilings
    shifts[own] = 0
    extents = (counts + ~own).tolist()  # a shifted grid needs one more
    share = min(math.prod(extents), max_tiles // tilings)
    if share * tilings * spec.n_actions > MAX_TABLE:
        raise InputError(
            f"the tiles pass the limit of {MAX_TABLE:,} entries; lower agent.max_tiles"
        )
    hashed = share < math.prod(extents)
    if hashed:  # RandomState's stream is frozen, so that stored tables keep their meaning
        strides = np.random.RandomState(0).randint(1, PRIME, spec.width, np.int64)
    else:
        strides = np.cumprod([1, *extents[:-1]])
    arrays = counts, low - own / 2, high + own / 2, shifts, strides
    for array in arrays:
        read_only(array)
    return Tiles(share * tilings, tilings, *arrays, hashed)


def has_a_row_for_each(spec: Spec, bins: int) -> bool:
    """Whole numbers that a plain table has room for."""
    low, high, whole = ranges(spec, bins)
    return bool(whole.all() and np.log(high - low + 1).sum() <= np.log(MAX_TABLE / spec.n_actions))
