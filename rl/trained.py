"""A stored agent, ready to act."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from rl import chance, loop
from rl.build import build_agent, build_task
from rl.core import Array
from rl.envs.guard import observation
from rl.errors import InputError
from rl.state import restore
from rl.store import files
from rl.store.agents import read_agent


class Trained:
    """Takes observations as the task gives them: Gymnasium's own, for a Gymnasium task."""

    def __init__(self, path: str | Path, images: bool = False) -> None:
        run = Path(path)
        record, inputs = files.read_record(run), files.read_json(run / files.INPUTS)
        if not record:
            raise InputError(f"{run} is not a run's folder")
        sys.path += [home for home in record["import_paths"] if home not in sys.path]
        state, config = read_agent(run), record["config"]
        if images and "kwargs" in config["env"]:
            config["env"]["kwargs"] = (config["env"]["kwargs"] or {}) | {"render_mode": "rgb_array"}
        self.config = config
        self.rng = np.random.default_rng(config["seed"])
        # One step's budget keeps the replay buffer small.
        resting = config | {"device": "cpu", "steps": 1}
        with chance.aside(0):
            self.task = build_task(config, inputs)
            self.env = self.task.make(self.rng)
            self.agent = build_agent(resting, inputs, self.task.spec, self.rng)
        restore(self.agent, state)

    def q_values(self, obs: Any) -> Array:
        """A value for each action; -inf for an illegal one."""
        if isinstance(obs, str) and self.task.mdp:
            obs = list(self.task.mdp.states).index(obs)
        elif encode := getattr(self.env, "encode", None):
            obs = encode(obs)
        return np.array(self.agent.q_values(observation(self.task.spec, obs)))

    def act(self, obs: Any) -> int:
        """The greedy action, with ties broken at random."""
        action = loop.Chooser(self.rng).greedy(self.q_values(obs))
        return int(action) + getattr(self.env, "first_action", 0)

    def q_table(self) -> Array:
        """(states, actions), on a task with discrete states."""
        if not self.task.spec.sizes:
            raise InputError("this task's states are continuous")
        return np.array([self.agent.q_values(s) for s in range(self.task.spec.n_states)], float)

    def module(self) -> Any:
        """DQN's network in torch, whichever backend trained it. It takes the agent's features."""
        from rl.agents import torch_q

        net: Any = getattr(self.agent, "net", None)
        if net is None:
            raise InputError("this agent has no network")
        return net.module if isinstance(net, torch_q.TorchQ) else torch_q.as_module(net)
