"""How a table sees an observation: as the number of a row."""

from typing import NamedTuple

import numpy as np

from rl.core import Array, Spec
from rl.errors import InputError
from rl.jit import kernel, part
from rl.jit.vector import read_only

MAX_TABLE = 20_000_000
UNBOUNDED = 3.0  # the range that bins cover where the task states none


@part
class States(NamedTuple):
    size: int

    def row(self, obs: int) -> int:
        return obs


@part
class Bins(NamedTuple):
    """Equal bins on each dimension. The outer ones take whatever lies beyond."""

    size: int
    bins: Array
    low: Array
    high: Array

    def row(self, obs: Array) -> int:
        row = 0
        for i, bins in enumerate(self.bins):
            row = row * bins + min(int(in_bins(obs[i], self.low[i], self.high[i], bins)), bins - 1)
        return row


@kernel
def in_bins(value: float, low: float, high: float, bins: int) -> float:
    """From 0 at `low` or below, to `bins` at `high` or above."""
    place = (float(value) - low) / (high - low) * bins
    if np.isnan(place):
        raise ValueError("the task gave an observation that is not a number")
    return min(max(place, 0.0), float(bins))


def ranges(spec: Spec, bins: int) -> tuple[Array, Array, Array]:
    """The finite bounds of each dimension, and whether it holds whole numbers."""
    low, high = spec.bounds()
    whole = np.broadcast_to(spec.whole, spec.width) & (high - low < MAX_TABLE) & (bins > 1)
    low = np.where(low > -1e30, low, np.minimum(-UNBOUNDED, high - UNBOUNDED))
    high = np.where(
        (high < 1e30) & (whole | (high > low)), high, np.maximum(UNBOUNDED, low + UNBOUNDED)
    )
    return low, high, whole


def rows_for(spec: Spec, bins: int) -> States | Bins:
    """Maps an observation to a table's row. Whole numbers get a bin each, if the table has room."""
    if spec.sizes:
        return States(spec.n_states)
    low, high, whole = ranges(spec, bins)
    for own in whole, whole & (high - low < bins):
        counts = np.where(own, high - low + 1, bins).astype(np.int64)
        if np.log(counts).sum() + np.log(spec.n_actions) <= np.log(MAX_TABLE + 0.5):
            return Bins(int(counts.prod()), read_only(counts), low - own / 2, high + own / 2)
    raise InputError(
        f"{bins} bins on each of {spec.width} dimensions is past the limit of {MAX_TABLE:,} "
        f"table entries; {'lower agent.bins or ' * (bins > 2 and spec.width < 22)}use agent=dqn"
    )
