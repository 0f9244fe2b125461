"""Compiled agents trust their observations, so those of a user's task are checked first."""

from typing import Any, NamedTuple

import numpy as np

from rl.core import Array, Env, Observation, Spec
from rl.jit import compilable, part
from rl.state import restore, snapshot


def guarded(env: Any, rng: np.random.Generator) -> Any:
    if not compilable(env):
        return _Plain(env, rng)
    return _States(env, env.spec.n_states) if env.spec.sizes else _Arrays(env, env.spec.width)


def observation(spec: Spec, obs: Any) -> Observation:
    """A copy in the form that agents take."""
    if not spec.sizes:
        return np.array(obs, spec.dtype, order="C").reshape(spec.width)
    if not 0 <= obs < spec.n_states:
        raise ValueError(f"the task gave state {obs}, outside 0 to {spec.n_states - 1}")
    return int(obs)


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


class _Plain:
    def __init__(self, env: Any, rng: np.random.Generator) -> None:
        self.env, self.rng, self.spec = env, rng, env.spec
        self.source_modules = [type(env).__module__]
        for name in "render", "close":
            if hasattr(env, name):
                setattr(self, name, getattr(env, name))

    def reset(self) -> Observation:
        return observation(self.spec, self.env.reset())

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        obs, reward, terminated, truncated = self.env.step(action)
        return observation(self.spec, obs), float(reward), bool(terminated), bool(truncated)

    def state_dict(self) -> Any:
        return snapshot(self.env), snapshot(self.rng)

    def load_state_dict(self, state: Any) -> None:
        restore(self.env, state[0])
        restore(self.rng, state[1])
