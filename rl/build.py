"""From a checked config to a task and an agent."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from rl.agents.schedule import Budget
from rl.agents.table import make_table
from rl.config import schema
from rl.config.tree import Config
from rl.core import Agent, Env, Observation, Spec
from rl.envs.finite import FiniteEnv, Mdp
from rl.errors import InputError
from rl.jit import compilable
from rl.sources import is_ours
from rl.state import restore, snapshot

DEFAULT_MAX_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Task:
    make: Callable[[np.random.Generator], Env]
    spec: Spec
    mdp: Mdp | None
    max_steps: int
    threshold: float | None


def build_task(config: Config, inputs: dict[str, str]) -> Task:
    factory = schema.locate(config["env"]["_target_"])
    files = tuple((key, text) for key, text in inputs.items() if key.startswith("env."))
    return _task(factory, json.dumps(config["env"]), files)


@lru_cache(maxsize=8)
def _task(factory: Any, text: str, files: tuple[tuple[str, str], ...]) -> Task:
    node = json.loads(text)

    def create(rng: np.random.Generator) -> Any:
        return _call(factory, "env", node, dict(files), rng=rng)

    try:
        first = create(np.random.default_rng(0))
    except InputError as error:
        names = [node[key.removeprefix("env.")] for key, _ in files]
        raise InputError(": ".join([*names, str(error)])) from None
    if not isinstance(first, Mdp):
        _require(first, node["_target_"], "spec", "reset", "step")

    def make(rng: np.random.Generator) -> Env:
        if isinstance(first, Mdp):
            return FiniteEnv(first.tables, np.zeros(1, np.int64), rng)  # type: ignore[return-value]
        env = create(rng)
        return env if compilable(env) or is_ours(type(env).__module__) else _Guarded(env, rng)

    threshold = (
        getattr(first, "threshold", None) if node["threshold"] is None else node["threshold"]
    )
    return Task(
        make,
        spec=replace(first.spec, gamma=node["gamma"]),
        mdp=first if isinstance(first, Mdp) else getattr(first, "mdp", None),
        max_steps=node["max_steps"] or getattr(first, "max_steps", DEFAULT_MAX_STEPS),
        threshold=threshold,
    )


def build_agent(
    config: Config, inputs: dict[str, str], spec: Spec, rng: np.random.Generator
) -> Agent:
    node, budget = config["agent"], Budget(config["steps"], config["episodes"])
    factory = schema.locate(node["_target_"])
    supplied = {"spec": spec, "rng": rng, "budget": budget, "device": config["device"]}
    if "table" in schema.parameters(factory):
        supplied["table"] = _call(make_table, "agent", node, inputs, **supplied)
    agent = _call(factory, "agent", node, inputs, **supplied)
    _require(agent, node["_target_"], "act", "learn", "q_values")
    return agent


def _call(factory: Any, group: str, node: Config, inputs: dict[str, str], **supplied: Any) -> Any:
    wanted = schema.parameters(factory)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
    arguments = {
        name: schema.argument(value, wanted[name].annotation if name in wanted else None)
        for name, value in node.items()
        if name in wanted or (takes_any and name not in schema.COMMON[group])
    }
    arguments |= {
        name: inputs[f"{group}.{name}"] for name in arguments if f"{group}.{name}" in inputs
    }
    return factory(**arguments, **{name: x for name, x in supplied.items() if name in wanted})


def _require(thing: Any, target: str, *members: str) -> None:
    if missing := [name for name in members if not hasattr(thing, name)]:
        raise InputError(f"what {target} returns has no {' or '.join(missing)}")


class _Guarded:
    """A user's plain task. Compiled agents trust its observations, so they are checked here."""

    def __init__(self, env: Any, rng: np.random.Generator) -> None:
        self.env, self.rng, self.spec = env, rng, env.spec
        self.source_modules = [type(env).__module__]

    def reset(self) -> Observation:
        return self.encode(self.env.reset())

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        obs, reward, terminated, truncated = self.env.step(action)
        return self.encode(obs), float(reward), bool(terminated), bool(truncated)

    def encode(self, obs: Any) -> Observation:
        return observation(self.spec, obs)

    def state_dict(self) -> Any:
        return snapshot(self.env), snapshot(self.rng)

    def load_state_dict(self, state: Any) -> None:
        restore(self.env, state[0])
        restore(self.rng, state[1])


def observation(spec: Spec, obs: Any) -> Observation:
    """A copy in the form that agents take."""
    if not spec.sizes:
        return np.array(obs, spec.dtype, order="C").reshape(spec.width)
    if not 0 <= obs < spec.n_states:
        raise ValueError(f"state {obs} is outside 0 to {spec.n_states - 1}")
    return int(obs)
