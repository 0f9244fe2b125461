"""Builds an agent for its task once before the sweep, to check the pair and see what it uses."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl import chance, state
from rl.build import Setup, build_agent, is_built_in
from rl.config import schema
from rl.config.tree import Config, targets
from rl.core import Clock, Copies
from rl.errors import InputError
from rl.jit import compilable
from rl.origin import sources
from rl.planning.prepare import Preparer
from rl.planning.trial import check_obedience
from rl.store.agents import pack_agent
from rl.training.cost import step_seconds
from rl.training.run import agent_histograms, agent_scalars

RUN_SECONDS = 0.005  # what any run costs beside its steps


class Pair(NamedTuple):
    setup: Setup
    modules: set[str]
    read: set[Path]  # the files that building and playing it opened
    seconds: float  # a rough guess for one run
    built_in: bool  # only our own compiled code runs
    why_slow: list[str]  # what is not compiled though it was meant to be
    starts: dict[int, Path]  # by seed, the stored run that it starts from


def try_pair(config: Config, preparer: Preparer) -> Pair:
    setup, prepared = preparer.setup(config), preparer.task(config)
    task = prepared.task
    if config["steps"] is None and not config["time_limit"] and not prepared.ends:
        raise InputError(
            "its episodes may never end with time_limit=false, and then neither would the run; "
            "give steps=N too"
        )
    optimizer, own = config["agent"].get("optimizer"), sources.is_ours(config["agent"]["_target_"])
    if own and isinstance(optimizer, dict) and "lr" in optimizer:
        raise InputError("agent.optimizer.lr would be overwritten at each update; use agent.lr")
    here = setup
    if preparer.remote and config["device"] != "cpu":  # only the cluster's nodes need have it
        from rl.nets.torch_net import parse_device

        parse_device(config["device"])
        here = replace(setup, config=config | {"device": "cpu:0"})
    with chance.aside(0), sources.watch(config["agent"]) as read:
        agent = build_agent(here, task.spec, np.random.default_rng(0))
        if hasattr(agent, "state_dict"):
            pack_agent(state.learned(agent))
        schema.convert("its task_copies", getattr(agent, "task_copies", 1), Copies)
        agent_scalars(agent, Clock(0, 0))
        agent_histograms(agent, Clock(0, 0))
        if task.spec.masked and not sources.is_ours(type(agent).__module__):
            check_obedience(here)
    named = [name for target in targets(config) for name in sources.modules_in(target)]
    modules = {"rl.training.run", *task.modules, *state.modules(agent), *named}
    modules |= setup.script.modules
    if task.mdp:
        modules.add("rl.exact.metrics")
    steps = config["steps"] or config["episodes"] * task.horizon
    ours = is_built_in(config["env"]) and all(map(sources.is_ours, named))
    seconds = RUN_SECONDS + steps * step_seconds(task.env, agent, config["agent"])
    slow = [why for each in state.members(agent) if (why := getattr(each, "why_slow", None))]
    slow = [] if here is not setup else slow
    built_in = ours and compilable(agent)
    return Pair(setup, modules, read | prepared.read, seconds, built_in, slow, {})
