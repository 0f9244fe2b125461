"""Format 1, which tdlab 0.1.0 wrote. Its records become today's as they are read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rl.config.tree import Config
from rl.core import Spec
from rl.origin import sources

_NAMES = {
    "rl.agents.q_learning.QLearning": "tdlab:q_learning",
    "rl.agents.sarsa.sarsa": "tdlab:sarsa",
    "rl.agents.expected_sarsa.ExpectedSarsa": "tdlab:expected_sarsa",
    "rl.agents.double_q.double_q": "tdlab:double_q",
    "rl.agents.sarsa_lambda.sarsa_lambda": "tdlab:sarsa_lambda",
    "rl.agents.dyna_q.dyna_q": "tdlab:dyna_q",
    "rl.agents.uniform.uniform": "tdlab:random",
    "rl.agents.dqn_config.dqn": "tdlab:dqn",
    "rl.agents.conv.ConvNet": "tdlab:conv_net",
    "rl.envs.grid.grid": "tdlab:grid",
    "rl.envs.mdp_file.mdp_file": "tdlab:mdp",
    "rl.envs.gym.GymEnv": "tdlab:gym",
    "rl.envs.cartpole.cartpole": "tdlab:cartpole",
    "rl.envs.acrobot.acrobot": "tdlab:acrobot",
    "rl.envs.mountain_car.mountain_car": "tdlab:mountain_car",
}
# Keys that have come since: the value that means "as before", and the default.
_ADDED = {
    ("env", "tdlab:gym"): ("action_mask", False, True),
    ("agent", "tdlab:dyna_q"): ("model", "last", "counts"),
}
_CONSTANTS = {
    "tdlab:cartpole": {
        "gravity": 9.8,
        "force": 10.0,
        "cart_mass": 1.0,
        "pole_mass": 0.1,
        "pole_length": 1.0,
    },
    "tdlab:acrobot": {"gravity": 9.8, "torque": 1.0},
    "tdlab:mountain_car": {"gravity": 0.0025, "force": 0.001},
}
# What the tasks' files gave tabular agents, where defaults now follow from the task.
_TUNED: dict[str, Config] = {
    "tdlab:grid": {"agent.initial_value": 1, "agent.epsilon.end": 0, "agent.lr_scale.end": 0},
    "tdlab:mdp": {"agent.lr_scale.end": 0},
    "tdlab:gym": {"agent.lr_scale.end": 0.05},
}


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    if record["format"] != 1:
        return record
    config = _renamed(record["config"])
    for (group, target), (key, as_before, _) in _ADDED.items():
        if config[group]["_target_"] == target:
            config[group].setdefault(key, as_before)
    config["env"] = _CONSTANTS.get(config["env"]["_target_"], {}) | config["env"]
    lacked: dict[str, Any] = {
        "trial": {"first_format": True},
        "data": {},
        "seconds": None,
        "backend": None,
    }
    return lacked | record | {"config": config}


def _renamed(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _NAMES.get(x, x) if k == "_target_" else _renamed(x) for k, x in value.items()}
    return list(map(_renamed, value)) if isinstance(value, list) else value


def as_trained(record: dict[str, Any], spec: Spec) -> tuple[Spec, Config]:
    """The task as a stored DQN saw it, and the keys that give its default network today."""
    from rl.agents.encode import is_image  # with numba, which reading a record can do without

    agent = record["config"]["agent"]
    if record["format"] > 1 or not is_image(spec) or agent.get("network"):
        return spec, {}
    if len(spec.shape) > 3 or agent.get("backend") == "fused":  # these had an MLP
        return replace(spec, shape=(spec.width,)), {}
    return spec, {"hidden": [128]}  # whatever the key said


def upgrade_state(state: dict[Any, Any]) -> dict[Any, Any]:
    """A dict of a stored agent. A replay buffer had a row of its own for each next observation."""
    old = state.get("ring")
    if not isinstance(old, dict) or old.keys() != {"obs", "action", "reward", "next_obs", "end"}:
        return state
    from rl.agents.replay import STEP  # numba is slow to import

    n = min(state["added"][0], len(old["end"]))
    steps = np.zeros(n, STEP)
    steps["place"] = np.arange(1, n + 1)
    for name in "action", "reward", "end":
        steps[name] = old[name][:n]
    pool = np.insert(old["next_obs"][:n], 0, 0, axis=0)
    ring = {"obs": old["obs"][:n], "steps": steps, "pool": pool, "sizes": np.array([0, n])}
    return state | {"ring": ring}


def is_edited(record: dict[str, Any], module: str, code: sources.Code) -> bool:
    """Whether a module that a run used is another in today's `code`."""
    if record["format"] == 1:  # whose hashes covered messages too
        now = sources.digest_with_messages(code.files[module], record["libraries"]["python"])
        return record["sources"][module] != now
    return record["sources"][module] != code.digests[module]


def first_configs(flat: Config, unfitted: Config) -> Iterator[Config]:
    """What 0.1.0 may have made of the command that now gives this flat, stored config.

    `unfitted` has the plain default of each key whose value follows from the task.
    """
    plain, target = flat | unfitted, flat["env._target_"]
    for (group, owner), (key, as_before, default) in _ADDED.items():
        if flat[f"{group}._target_"] == owner and flat.get(f"{group}.{key}") == default:
            plain[f"{group}.{key}"] = as_before
    yield plain
    if target == "tdlab:mdp" and flat["env.max_steps"] is None:
        yield (plain := plain | {"env.max_steps": 200})
    yield plain | {key: x for key, x in _TUNED.get(target, {}).items() if key in unfitted}
