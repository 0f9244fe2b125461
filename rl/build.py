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
from rl.core import Agent, Env, Spec
from rl.envs.finite import FiniteEnv, Mdp
from rl.envs.guard import guarded
from rl.errors import InputError
from rl.jit import compilable
from rl.sources import is_ours

DEFAULT_MAX_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Task:
    make: Callable[[np.random.Generator], Env]
    spec: Spec
    mdp: Mdp | None
    max_steps: int
    threshold: float | None
    built_in: bool  # compiled, and with no memory beyond an episode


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
        return env if is_ours(type(env).__module__) else guarded(env, rng)

    threshold = (
        getattr(first, "threshold", None) if node["threshold"] is None else node["threshold"]
    )
    task = Task(
        make,
        spec=replace(first.spec, gamma=node["gamma"]),
        mdp=first if isinstance(first, Mdp) else getattr(first, "mdp", None),
        max_steps=node["max_steps"] or getattr(first, "max_steps", DEFAULT_MAX_STEPS),
        threshold=threshold,
        built_in=isinstance(first, Mdp) or (is_ours(type(first).__module__) and compilable(first)),
    )
    close(first)
    return task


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


def close(env: Any) -> None:
    """A Gymnasium env may hold a process or a socket."""
    if hasattr(env, "close"):
        env.close()
