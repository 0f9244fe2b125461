"""Gymnasium ids that are also built-in tasks, and so take those tasks' settings."""

from functools import cache

import numpy as np
import yaml

from rl.build import GYM
from rl.config.tree import Config
from rl.envs.findings import Range
from rl.origin.sources import load, shipped
from rl.planning.defaults import Survey

CONTROL = {"CartPole-v1": "cartpole", "Acrobot-v1": "acrobot", "MountainCar-v0": "mountain_car"}
GRIDS = {"CliffWalking-v1": "cliff", "FrozenLake-v1": "frozen_lake"}


def of(env: Config) -> str | None:
    """A grid with other keyword arguments, such as a larger map, is another task."""
    if env["_target_"] != GYM or not env["id"]:
        return None
    id = env["id"].removeprefix("gymnasium:")
    return CONTROL.get(id) or (None if env["kwargs"] else GRIDS.get(id))


def settings(name: str, wrapped: Survey | None) -> Config:
    """Wrappers can change the size of its observations and rewards."""
    task = _read(name)
    shared = {"env.budget": {"steps": None, "episodes": None} | task["budget"]}
    shared |= {f"env.{key}": task[key] for key in ("gamma", "threshold") if key in task}
    if name == "cliff":  # which has no limit in Gymnasium
        shared["env.max_steps"] = task["max_steps"]
    layer = {"all": shared, **task["tuned"]}
    if wrapped:
        for family in "dqn", "pqn":
            layer[family] = keys = {"normalize": wrapped.ill_scaled} | layer.get(family, {})
            keys["reward_scale"] = round(keys.get("reward_scale", 1) * wrapped.reward_scale, 14)
    return layer


def ranges(name: str) -> tuple[Range, ...]:
    if name not in CONTROL.values():
        return ()
    low, high = load(_read(name)["_target_"])(np.random.default_rng(0)).spec.bounds()
    return tuple(Range(1, a, b, False) for a, b in zip(low.tolist(), high.tolist()))


@cache
def _read(name: str) -> Config:
    return yaml.safe_load((shipped("conf") / "env" / f"{name}.yaml").read_bytes())
