"""Keys that cannot change a run, given its other settings and its task."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from rl.agents.encode import is_image, scaling
from rl.agents.table import MAX_TILES
from rl.agents.tiles import OneRow, places_for
from rl.config import schema
from rl.config.tree import Config
from rl.core import Spec
from rl.envs.task import Task
from rl.errors import InputError
from rl.origin.sources import is_ours
from rl.store.names import stable

Reasons = Iterator[tuple[str, str]]  # keys, with spaces between them, and why
DEEP = "tdlab:dqn", "tdlab:pqn"


def unused(config: Config, task: Task) -> dict[str, str]:
    found = [*_of_agent(config, task), *_of_task(config["env"], task)]
    return {key: reason for keys, reason in found for key in keys.split()}


def _of_agent(config: Config, task: Task) -> Reasons:
    agent, target = config["agent"], config["agent"]["_target_"]
    wanted, name = schema.parameters(schema.locate(target)), stable(target)
    if "init_from" in config:
        yield "agent.initial_value agent.init_std", "init_from gives the first values"
    if "device" not in wanted:
        yield "device", f"{agent['name']} has no network to put there"
    for key, value in agent.items():
        if isinstance(value, dict) and {"start", "end", "fraction"} <= value.keys():
            if value["start"] == value["end"]:
                lengths = " ".join(f"agent.{key}.{x}" for x in ("steps", "episodes", "fraction"))
                yield lengths, f"agent.{key} starts and ends at {value['end']:g}"
            elif value.get("steps") or value.get("episodes"):
                yield f"agent.{key}.fraction", f"agent.{key} is given its steps or episodes"
    if name in DEEP or "table" in wanted:
        explorer = agent.get("explorer", "epsilon_greedy")
        takes = {"boltzmann_temperature" if explorer == "boltzmann" else "epsilon"}
        if isinstance(explorer, dict):
            field = schema.parameters(schema.locate(explorer["_target_"])).get("epsilon")
            own = not field or "epsilon" in explorer or isinstance(field.default, int | float)
            takes = set() if own else takes
        read = set() if is_ours(target) else wanted.keys()  # by the user's own factory
        for key in {"epsilon", "boltzmann_temperature"} - takes - read:
            yield f"agent.{key}", "this agent.explorer does not use it"
    if "table" in wanted:
        for keys, why in _of_table(agent, task.spec):
            yield " ".join(f"agent.{key}" for key in keys.split() if key not in wanted), why
    if is_ours(target) and name not in DEEP:
        yield "env.features", "only a network sees features"
    if name == "tdlab:dyna_q" and not agent["planning"]:
        yield "agent.model", "agent.planning is 0"
    elif name == "tdlab:dyna_q" and _rows(agent, task.spec).tilings > 1:
        yield "agent.model", "with tiles, the model is the remembered steps themselves"
    if name in DEEP:
        yield from _of_network(agent, task.spec)
    if name == "tdlab:dqn":
        yield from _of_dqn(agent)
    if name == "tdlab:pqn" and agent["rollout_steps"] == 1:
        yield "agent.lam", "agent.rollout_steps is 1"


def _rows(agent: Config, spec: Spec, **changes: int) -> Any:
    keys = {"bins": 8, "tilings": 1, "max_tiles": MAX_TILES}
    return places_for(spec, **{key: agent.get(key, x) for key, x in keys.items()} | changes)


def _of_table(agent: Config, spec: Spec) -> Reasons:
    with suppress(InputError):  # too many rows, which building the agent will say
        rows = _rows(agent, spec)
        if not isinstance(rows, OneRow):
            if rows.size == _rows(agent, spec, max_tiles=MAX_TILES).size:
                yield "max_tiles", f"the table has only {rows.size:,} tiles"
        else:
            yield "max_tiles", "the table has no tiles"
            finer = _rows(agent, spec, bins=agent.get("bins", 8) + 1, tilings=2, max_tiles=2)
            if isinstance(finer, OneRow) and finer.size == rows.size:
                yield "bins tilings", "each of this task's observations has a row of its own"


def _of_dqn(agent: Config) -> Reasons:
    if not agent.get("replay", True):
        keys = "agent.buffer_size agent.batch_size agent.learning_starts agent.sampling"
        yield keys, "agent.replay is false"
    if not agent.get("target_net", True):
        yield "agent.target_every agent.tau agent.double", "agent.target_net is false"
    if not agent.get("prioritized"):
        yield "agent.priority_alpha agent.priority_beta", "agent.prioritized is false"
    if agent.get("head", "mean") not in ("mean", "quantile"):
        yield "agent.reward_scale", "it is for the mean and quantile heads"
    if not agent.get("noisy"):
        yield "agent.noisy_std", "agent.noisy is false"
    if agent.get("td_target") != "munchausen":
        yield "agent.munchausen", "it is for agent.td_target=munchausen"


def _of_network(agent: Config, spec: Spec) -> Reasons:
    if agent.get("network"):
        keys = "agent.hidden agent.activation agent.layer_norm agent.noisy agent.noisy_std"
        yield keys, "agent.network takes the place of the default network"
    elif not agent["hidden"] and not is_image(spec):
        yield "agent.activation agent.layer_norm", "the network has no hidden layer"
    head = agent.get("head", "mean")
    if head != "mean":
        yield "agent.loss", "this head has a loss of its own"
    if head not in ("categorical", "quantile"):
        yield "agent.atoms", "it is for the categorical and quantile heads"
    if head != "categorical":
        yield "agent.v_min agent.v_max agent.grow_support", "it is for the categorical head"
    if np.array_equal(scaling(spec, True), scaling(spec, False)):
        yield "agent.normalize", "this task's observations have no range left to normalize"


def _of_task(env: Config, task: Task) -> Reasons:
    if task.mdp and task.mdp.cells is not None:
        if "X" not in task.mdp.cells:
            yield "env.pit env.pit_reward", "the map has no pit"
        if env.get("map"):
            yield "env.layout", "env.map takes its place"
    if env["max_steps"] and stable(env["_target_"]) == "tdlab:gym":
        yield "env.kwargs.max_episode_steps", "env.max_steps takes its place"
