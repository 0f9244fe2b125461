"""Keys that cannot change a run, given its other settings and its task."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from rl.agents.deep.config import is_image
from rl.agents.encode import rows_for, scaling
from rl.config import schema
from rl.config.tree import Config
from rl.envs.task import Task
from rl.errors import InputError
from rl.origin.sources import is_ours
from rl.store.names import stable

Reasons = Iterator[tuple[str, str]]  # keys, with spaces between them, and why


def unused(config: Config, task: Task) -> dict[str, str]:
    found = [*_of_agent(config, task), *_of_task(config["env"], task)]
    return {key: reason for keys, reason in found for key in keys.split()}


def _of_agent(config: Config, task: Task) -> Reasons:
    agent, target = config["agent"], config["agent"]["_target_"]
    wanted, name = schema.parameters(schema.locate(target)), stable(target)
    if "device" not in wanted:
        yield "device", f"{agent['name']} has no network to put there"
    for key, value in agent.items():
        if isinstance(value, dict) and {"start", "end", "fraction"} <= value.keys():
            if value["start"] == value["end"]:
                lengths = " ".join(f"agent.{key}.{x}" for x in ("steps", "episodes", "fraction"))
                yield lengths, f"agent.{key} starts and ends at {value['end']:g}"
            elif value.get("steps") or value.get("episodes"):
                yield f"agent.{key}.fraction", f"agent.{key} is given its steps or episodes"
    if "table" in wanted and "bins" not in wanted and _bins_do_nothing(task, agent.get("bins", 8)):
        yield "agent.bins", "each of this task's observations has a row of its own"
    if is_ours(target) and name != "tdlab:dqn":
        yield "env.features", "only a network sees features"
    if name == "tdlab:dyna_q" and not agent["planning"]:
        yield "agent.model", "agent.planning is 0"
    if name == "tdlab:dqn":
        yield from _of_dqn(config, task)


def _bins_do_nothing(task: Task, bins: int) -> bool:
    with suppress(InputError):  # too many
        return rows_for(task.spec, bins).size == rows_for(task.spec, bins + 1).size
    return False


def _of_dqn(config: Config, task: Task) -> Reasons:
    agent, spec = config["agent"], task.spec
    if not agent.get("replay", True):
        keys = "agent.buffer_size agent.batch_size agent.learning_starts agent.sampling"
        yield keys, "agent.replay is false"
    if not agent.get("target_net", True):
        yield "agent.target_every agent.tau agent.double", "agent.target_net is false"
    if not agent.get("prioritized"):
        yield "agent.priority_alpha agent.priority_beta", "agent.prioritized is false"
    if agent.get("network"):
        yield "agent.hidden", "agent.network takes the place of the default network"
    elif is_image(spec) and agent.get("backend") != "fused":
        remedy = "agent.network._target_=rl.nets.modules.ConvNet agent.network.hidden=N"
        yield "agent.hidden", f"images get the convolutional network; size it with {remedy}"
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
