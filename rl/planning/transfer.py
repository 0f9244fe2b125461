"""Gives a new agent what a stored one has learned."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from rl import chance, loop, state
from rl.build import Setup, build_agent, build_task
from rl.config.tree import Config
from rl.core import Agent, Clock, Observation, Spec, Transition
from rl.envs.findings import Findings
from rl.errors import InputError
from rl.jit.many import Listed
from rl.nets.compiled.layers import LINEAR, NORM
from rl.store import files
from rl.store.agents import read_agent
from rl.trained import Trained

STEPS = 20  # of random play, on which the two agents must agree


def with_ranges_of(run: Path, setup: Setup) -> Setup:
    """Measured ranges decide what a bin or an input means, so the stored agent's still hold."""
    stored = msgspec.convert(files.read_record(run)["trial"], Findings).ranges
    if sum(x.count for x in stored) != sum(x.count for x in setup.findings.ranges):
        return setup
    findings = structs.replace(setup.findings, ranges=stored, ranges_by_seed=False)
    return replace(setup, findings=findings)


def with_scale_of(run: Path, config: Config) -> Config:
    """Likewise, the scale of the rewards decides what an output means."""
    stored = files.read_record(run)["config"]["agent"].get("reward_scale", 1.0)
    return config | {"agent": config["agent"] | {"reward_scale": stored}}


def load(run: Path, agent: Agent, setup: Setup, spec: Spec) -> Agent:
    """Returns the stored agent. An optimizer, a replay buffer and schedules start afresh."""
    with chance.aside(0):
        trained = Trained(run)
        trained.task.close()
        old: Any = trained.agent
        new: Any = agent
        if _has_network(old) and _has_network(new):
            _load_network(trained, new, setup, spec)
        elif trained.config["agent"]["_target_"] == setup.config["agent"]["_target_"]:
            _load_alike(read_agent(run), new)
        elif hasattr(old, "table") and hasattr(new, "table"):
            values = np.mean([old.table.q, getattr(old, "second", old.table.q)], axis=0)
            _load_alike(
                {"table": {"q": values}} | ({"second": values} if hasattr(new, "second") else {}),
                new,
            )
        else:
            raise InputError(f"{trained.config['agent']['name']} is another kind of agent")
    return old


def check(run: Path, setup: Setup) -> None:
    """That the new agent starts with the stored one's very values."""
    setup = with_ranges_of(run, setup)
    try:
        with chance.aside(0), closing(build_task(setup, 0)) as task:
            new = build_agent(setup, task.spec, np.random.default_rng(0))
            judge = _Judge(load(run, new, setup, task.spec), new, task.spec)
            loop.loop(
                Listed([task.env]), judge, loop.start(task.spec, task.max_steps), STEPS, STEPS
            )
    except InputError as error:
        raise InputError(f"it cannot start from {run}: {error}") from None


class _Judge:
    def __init__(self, old: Agent, new: Agent, spec: Spec) -> None:
        self.old, self.new, self.spec = old, new, spec
        self.rng = np.random.default_rng(0)

    def act(self, obs: Observation, clock: Clock) -> int:
        old, new = (np.asarray(each.q_values(obs), float) for each in (self.old, self.new))
        known = np.isfinite(old) & np.isfinite(new)
        if not np.allclose(old[known], new[known], 1e-3, 1e-3 * abs(old[known]).max(initial=0)):
            raise InputError(
                "the same weights would give other values here; use its agent.normalize, "
                "agent.activation, agent.reward_scale and support, on a task with the same bounds"
            )
        return int(self.rng.choice(np.flatnonzero(self.spec.legal_actions(obs))))

    def learn(self, t: Transition, clock: Clock) -> None:
        pass


def _has_network(agent: Any) -> bool:
    return hasattr(agent, "objective") and hasattr(agent, "net")


def _load_alike(saved: Any, agent: Any) -> None:
    if hasattr(agent, "table") and (theirs := saved["table"]["q"].shape) != agent.table.q.shape:
        raise InputError(
            f"its table has the shape {theirs}, and this one {agent.table.q.shape}; "
            "use the same agent.bins and agent.tilings, on a task with the same states"
        )
    if hasattr(agent, "table"):  # the two tasks may forbid other actions
        mine, stored = agent.table.q, saved["table"]["q"]
        usable = np.isfinite(mine) & np.isfinite(stored)
        saved["table"]["q"] = np.where(usable, stored, mine)
        if "second" in saved:
            saved["second"] = np.where(usable, saved["second"], mine)
    state.restore(agent, saved)


def _load_network(trained: Trained, agent: Any, setup: Setup, spec: Spec) -> None:
    old: Any = trained.agent
    if hasattr(old.net, "program") and hasattr(agent.net, "program"):
        if (theirs := _sizes(old.net)) != (mine := _sizes(agent.net)):
            raise InputError(f"its layers are {theirs}, and this network's {mine}")
        agent.net.weights[:] = old.net.weights
    else:
        _load_through_torch(trained.module().state_dict(), agent, setup, spec)
    if hasattr(agent, "target"):
        agent.target.polyak_update(agent.net, 1.0)
    same_head = type(old.objective.head).__qualname__ == type(agent.objective.head).__qualname__
    if "objective.head" in agent.keep and same_head:
        state.restore(agent.objective.head, state.snapshot(old.objective.head))


def _sizes(net: Any) -> str:
    layers = net.program.layers[np.isin(net.program.layers["kind"], (LINEAR, NORM))]
    names = (f"{x['inputs']}×{x['outputs']}" if x["kind"] == LINEAR else "norm" for x in layers)
    return f"{', '.join(names)} with {len(net.weights):,} weights"


def _load_through_torch(weights: Any, agent: Any, setup: Setup, spec: Spec) -> None:
    from rl.nets.compiled import tracing

    twin = agent
    if hasattr(agent.net, "program"):
        config = setup.config | {"agent": setup.config["agent"] | {"backend": "torch"}}
        twin = build_agent(replace(setup, config=config), spec, np.random.default_rng(0))
    try:
        twin.net.module.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"its network is another: {str(error).splitlines()[1].strip()}") from None
    if twin is not agent:
        for name, slot in tracing.trace(twin.net.module, twin.net.shape)[0].slots.items():
            slot.view(agent.net.weights)[:] = weights[name].numpy(force=True)
