"""How a network sees observations: as features."""

from typing import NamedTuple

import numpy as np

from rl.core import Array, Spec
from rl.jit import kernel, optional_kernel, part
from rl.jit.vector import read_only

FAR = 10  # past this, a value that was magnified grows only as its logarithm


@kernel
def _state_features(obs: Array, table: Array, sizes: Array, width: int) -> Array:
    x = np.zeros((len(obs), width), np.float32)
    for i in range(len(obs)):
        state, stop = obs[i, 0], width
        for j in range(table.shape[1]):
            x[i, j] = table[state, j]
        for k in range(len(sizes) - 1, -1, -1):
            stop -= sizes[k]
            x[i, stop + state % sizes[k]] = 1
            state //= sizes[k]
    return x


@optional_kernel
def _mask(q: Array, obs: Array, legal: Array) -> None:
    """A state from the replay may bring the mask that it had then."""
    for i in range(len(q)):
        for action in range(q.shape[1]):
            if not (obs[i, 1 + action] if obs.shape[1] > 1 else legal[obs[i, 0], action]):
                q[i, action] = -np.inf


@optional_kernel
def _mask_by_tail(q: Array, obs: Array, width: int) -> None:
    for i in range(len(q)):
        for action in range(obs.shape[1] - width):
            q[i, action] = q[i, action] if obs[i, width + action] else -np.inf


@kernel
def _scaled(obs: Array, centre: Array, scale: Array) -> Array:
    x = np.empty((len(obs), len(scale)), np.float32)
    if len(scale) < 8:  # too few to fill a vector, so the batch is the inner loop
        for j in range(len(scale)):
            shift, factor = centre[j], scale[j]
            for i in range(len(obs)):
                x[i, j] = (np.float32(obs[i, j]) - shift) * factor
        return x
    for i in range(len(obs)):
        for j in range(len(scale)):
            x[i, j] = (np.float32(obs[i, j]) - centre[j]) * scale[j]
    return x


@optional_kernel
def _damp(x: Array, places: Array) -> None:
    """A range that was measured in random play may be too narrow by many orders of magnitude."""
    for i in range(len(x)):
        for j in places:
            if abs(x[i, j]) > FAR:
                x[i, j] = np.copysign(FAR + np.log1p(abs(x[i, j]) - FAR), x[i, j])


@part
class StateFeatures(NamedTuple):
    """The task's own features of a state, or else one-hot codes."""

    width: int
    table: Array
    sizes: Array
    legal: Array  # empty if every action always is

    def encode(self, obs: Array) -> Array:
        return _state_features(obs, self.table, self.sizes, self.width)

    def mask(self, q: Array, obs: Array) -> None:
        if len(self.legal):
            _mask(q, obs, self.legal)


@part
class ArrayFeatures(NamedTuple):
    width: int
    centre: Array
    scale: Array
    magnified: Array  # the places whose range was measured, and is narrow

    def encode(self, obs: Array) -> Array:
        x = _scaled(obs, self.centre, self.scale)
        if len(self.magnified):
            _damp(x, self.magnified)
        return x

    def mask(self, q: Array, obs: Array) -> None:
        if obs.shape[1] > self.width:
            _mask_by_tail(q, obs, self.width)


def features_for(spec: Spec, normalize: bool = False) -> StateFeatures | ArrayFeatures:
    """Maps observations, one to a row, to a network's float32 inputs.

    Bytes, such as pixels, become 0 to 1. `normalize` maps other bounded ranges to -1 to 1.
    """
    centre, scale = scaling(spec, normalize)
    if not spec.sizes:
        magnified = read_only(np.flatnonzero((scale > 1) & spec.measured))
        return ArrayFeatures(spec.width, centre, scale, magnified)
    legal = np.zeros((0, 0), bool) if spec.legal is None else spec.legal
    legal = legal if spec.masked else np.array(legal)  # the task keeps its masks up to date
    table = np.zeros((0, 0)) if spec.features is None else (spec.features - centre) * scale
    sizes = np.array(spec.sizes if spec.features is None else (), np.int64)
    width = table.shape[1] + int(sizes.sum())
    return StateFeatures(width, np.array(table, np.float32, order="C"), sizes, legal)


def scaling(spec: Spec, normalize: bool) -> tuple[Array, Array]:
    """What is taken from each number of an observation, and what it is then multiplied by."""
    low, high = spec.bounds()
    centre, scale = np.zeros(spec.width, np.float32), np.ones(spec.width, np.float32)
    known = (low > -1e30) & (high < 1e30) & (high - low > 1e-30)
    pixels = known & spec.holds_bytes
    scale[pixels] = 1 / high[pixels]
    if normalize:
        rest = known & ~pixels
        centre[rest], scale[rest] = (low[rest] + high[rest]) / 2, 2 / (high[rest] - low[rest])
    return centre, scale


def is_image(spec: Spec) -> bool:
    grey = spec.dtype == np.uint8 and len(spec.shape) == 2 and min(spec.shape) >= 8
    return len(spec.shape) in (3, 4) or grey
