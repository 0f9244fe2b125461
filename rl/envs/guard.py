"""Compiled agents trust their observations, so those of a user's task are checked first."""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np

from rl.core import Array, Env, Observation, Spec
from rl.errors import InputError
from rl.jit import part


def misfit(obs: Any, space: Any) -> InputError:
    shown = textwrap.shorten(np.array2string(np.array(obs, object), threshold=8), 100)
    shape = f" of shape {obs.shape}" if isinstance(obs, np.ndarray) and obs.size > 1 else ""
    return InputError(
        f"the task gave the observation {shown}{shape}, which its space, {space}, cannot hold; "
        "correct the space, in the wrapper if one changes the observation"
    )


def as_array(obs: Any, shape: tuple[int, ...], dtype: np.dtype[Any], space: Any) -> Array:
    """Flat, and not yet a copy. Refuses what would be rounded, wrapped round or scrambled."""
    array = np.asarray(obs)
    if array.shape != shape and (
        array.size != math.prod(shape)
        or (array.squeeze().ndim > 1 < len(shape) and array.squeeze().shape != _squeezed(shape))
    ):
        raise misfit(obs, space)
    if array.dtype != dtype and dtype.kind != "f" and (array.astype(dtype) != array).any():
        raise misfit(obs, space)
    return array.reshape(-1)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(n for n in shape if n != 1)


def observation(spec: Spec, obs: Any) -> Observation:
    """A copy of a native task's observation, in the form that agents take."""
    if not spec.sizes:
        dtype = np.dtype(spec.dtype)
        return np.array(as_array(obs, spec.shape, dtype, _Described(spec)), dtype)
    if not 0 <= obs < spec.n_states or obs % 1:
        raise misfit(obs, _Described(spec))
    return int(obs)


class _Described(NamedTuple):
    spec: Spec

    def __str__(self) -> str:
        spec = self.spec
        if spec.sizes:
            return f"the states 0 to {spec.n_states - 1}"
        return f"{np.dtype(spec.dtype)} of shape {spec.shape}"


def guarded(env: Any) -> Any:
    """The same checks, for a task that runs compiled."""
    return _States(env, env.spec.n_states) if env.spec.sizes else _Arrays(env, env.spec.width)


@part
class _States(NamedTuple):
    env: Env
    n_states: int

    def reset(self) -> int:
        return self.check(self.env.reset())

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        obs, reward, terminated, truncated = self.env.step(action)
        return self.check(obs), reward, terminated, truncated

    def check(self, obs: int) -> int:
        if not 0 <= obs < self.n_states:
            raise ValueError("the task gave a state outside its spec")
        return obs


@part
class _Arrays(NamedTuple):
    env: Env
    width: int

    def reset(self) -> Array:
        return self.env.reset().copy().reshape(self.width)

    def step(self, action: int) -> tuple[Array, float, bool, bool]:
        obs, reward, terminated, truncated = self.env.step(action)
        return obs.copy().reshape(self.width), reward, terminated, truncated
