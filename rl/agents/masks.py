"""How a table obeys masks that the task gives as it goes. Fixed ones are -inf in the table."""

from typing import NamedTuple

import numpy as np

from rl.core import Array, Observation, Spec
from rl.jit import kernel, part
from rl.jit.vector import read_only


@kernel
def masked(values: Array, mask: Array) -> Array:
    """A copy, with -inf for the illegal actions."""
    values = values.copy()
    for action in range(len(mask)):
        values[action] = values[action] if mask[action] else -np.inf
    return values


@part
class NoMask(NamedTuple):
    none: Array

    def of(self, obs: Observation) -> Array:
        return self.none

    def apply(self, values: Array, mask: Array) -> Array:
        return values


@part
class StateMask(NamedTuple):
    legal: Array  # the task keeps it up to date

    def of(self, obs: int) -> Array:
        return self.legal[obs]

    def apply(self, values: Array, mask: Array) -> Array:
        return masked(values, mask)


@part
class ArrayMask(NamedTuple):
    width: int

    def of(self, obs: Array) -> Array:
        return obs[self.width :]

    def apply(self, values: Array, mask: Array) -> Array:
        return masked(values, mask)


Mask = NoMask | StateMask | ArrayMask


def mask_for(spec: Spec) -> Mask:
    if not spec.masked:
        return NoMask(read_only(np.zeros(0, bool)))
    return ArrayMask(spec.width) if spec.legal is None else StateMask(spec.legal)


def fill(rows: int, spec: Spec, value: float) -> Array:
    """A new table, with -inf for actions that are always illegal."""
    q = np.full((rows, spec.n_actions), value, np.float64)
    if spec.legal is not None and not spec.masked:
        q[~spec.legal] = -np.inf
    return q
