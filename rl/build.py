"""From a checked config to a task and an agent."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from rl import chance
from rl.agents.schedule import Budget
from rl.agents.table import make_table
from rl.config import schema
from rl.config.instantiate import argument
from rl.config.tree import Config
from rl.core import Agent, Spec
from rl.envs.boundary import Boundary
from rl.envs.findings import Findings
from rl.envs.finite import FiniteEnv, Mdp
from rl.envs.source import Native, Source
from rl.envs.task import BuiltInTask, Task, UserTask
from rl.errors import InputError
from rl.origin.script import Script
from rl.origin.sources import is_ours

GYM, MINATAR = "rl.envs.gym.GymEnv", "rl.envs.minatar.MinAtar"


@dataclass(frozen=True)
class Setup:
    """All that a run is built from, but its seed."""

    config: Config
    inputs: dict[str, str] = field(default_factory=dict)
    script: Script = field(default_factory=Script)
    findings: Findings = field(default_factory=Findings)

    def node(self, group: str) -> Config:
        """With the script's own objects in place of their names."""
        return _bound(self.config[group], self.script.objects())


def _bound(value: Any, objects: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_bound(each, objects) for each in value]
    if isinstance(value, dict) and objects:
        return {
            key: objects.get(each, each) if key == "_target_" else _bound(each, objects)
            for key, each in value.items()
        }
    return value


def is_built_in(node: Config) -> bool:
    return is_ours(node["_target_"]) and node["_target_"] not in (GYM, MINATAR)


def build_task(setup: Setup, seed: int, changes: bytes = b"") -> Task:
    """Seeds the global generators, which the task may draw on. `changes` are a stored run's."""
    node = setup.config["env"]
    chance.seed(seed)
    if not is_built_in(node):
        boundary = Boundary(source_builder(setup), seed, setup.findings)
        if changes:
            boundary.load_changes(changes)
        return UserTask(boundary, node)
    return built_in_task(setup, seed)


def built_in_task(setup: Setup, seed: int) -> BuiltInTask:
    node = setup.config["env"]
    files = tuple((key, text) for key, text in setup.inputs.items() if key.startswith("env."))
    return BuiltInTask(*_built_in(json.dumps(node), files), seed, node)


def source_builder(setup: Setup) -> Callable[[np.random.Generator], Source]:
    node, target = setup.node("env"), setup.config["env"]["_target_"]
    factory = schema.locate(node["_target_"])

    def build(rng: np.random.Generator) -> Source:
        if target not in (GYM, MINATAR):
            task = _call(factory, "env", node, setup.inputs, rng=rng)
            return Native(task, target, node["max_steps"])
        registration = setup.script.objects().get(node.get("id", ""))
        old = setup.findings.first_format
        return _call(factory, "env", node, {}, registration=registration, first_format=old)

    return build


@lru_cache(maxsize=8)
def _built_in(
    text: str, files: tuple[tuple[str, str], ...]
) -> tuple[Callable[[np.random.Generator], Any], Mdp | None]:
    node = json.loads(text)
    factory = schema.locate(node["_target_"])

    def make(rng: np.random.Generator) -> Any:
        return _call(factory, "env", node, dict(files), rng=rng)

    try:
        first = make(np.random.default_rng(0))
    except InputError as error:
        names = [node[key.removeprefix("env.")] for key, _ in files]
        raise InputError(": ".join([*names, str(error)])) from None
    if isinstance(first, Mdp):
        return lambda rng: FiniteEnv(first.tables, np.zeros(1, np.int64), rng), first
    return make, None


def build_agent(setup: Setup, spec: Spec, rng: np.random.Generator) -> Agent:
    config, node = setup.config, setup.node("agent")
    factory, budget = schema.locate(node["_target_"]), Budget(config["steps"], config["episodes"])
    supplied = {"spec": spec, "rng": rng, "budget": budget, "device": config["device"]}
    if "table" in schema.parameters(factory):
        supplied["table"] = _call(make_table, "agent", node, setup.inputs, **supplied)
    agent = _call(factory, "agent", node, setup.inputs, **supplied)
    if missing := [name for name in ("act", "learn", "q_values") if not hasattr(agent, name)]:
        raise InputError(
            f"what {config['agent']['_target_']} returns has no {' or '.join(missing)}"
        )
    return agent


def _call(factory: Any, group: str, node: Config, inputs: dict[str, str], **supplied: Any) -> Any:
    wanted = schema.parameters(factory)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
    arguments = {
        name: argument(value, wanted[name].annotation if name in wanted else None)
        for name, value in node.items()
        if name in wanted or (takes_any and name not in schema.COMMON[group])
    }
    arguments |= {
        name: inputs[f"{group}.{name}"] for name in arguments if f"{group}.{name}" in inputs
    }
    return factory(**arguments, **{name: x for name, x in supplied.items() if name in wanted})
