"""Stored runs name built-ins by these stable names, so that the code can move."""

from typing import Any

TARGETS = {
    "tdlab:q_learning": "rl.agents.tabular.q_learning.QLearning",
    "tdlab:sarsa": "rl.agents.tabular.sarsa.sarsa",
    "tdlab:expected_sarsa": "rl.agents.tabular.expected_sarsa.expected_sarsa",
    "tdlab:double_q": "rl.agents.tabular.double_q.double_q",
    "tdlab:sarsa_lambda": "rl.agents.tabular.sarsa_lambda.sarsa_lambda",
    "tdlab:dyna_q": "rl.agents.tabular.dyna_q.dyna_q",
    "tdlab:random": "rl.agents.uniform.uniform",
    "tdlab:dqn": "rl.agents.deep.config.dqn",
    "tdlab:pqn": "rl.agents.deep.pqn_config.pqn",
    "tdlab:conv_net": "rl.nets.modules.ConvNet",
    "tdlab:grid": "rl.envs.grid.grid",
    "tdlab:mdp": "rl.envs.mdp_file.mdp_file",
    "tdlab:gym": "rl.envs.gym.GymEnv",
    "tdlab:minatar": "rl.envs.minatar.MinAtar",
    "tdlab:cartpole": "rl.envs.cartpole.cartpole",
    "tdlab:acrobot": "rl.envs.acrobot.acrobot",
    "tdlab:mountain_car": "rl.envs.mountain_car.mountain_car",
}


def stable(target: str) -> str:
    return next((name for name, path in TARGETS.items() if path == target), target)


def to_stored(value: Any) -> Any:
    """A config as JSON can hold it, which has no infinities and no numbers as keys."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            return {"$items": to_stored(list(value.items()))}
        return {k: stable(x) if k == "_target_" else to_stored(x) for k, x in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_stored, value))
    return {"$float": str(value)} if isinstance(value, float) and value - value != 0 else value


def from_stored(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(from_stored, value))
    if not isinstance(value, dict):
        return value
    if "$float" in value:
        return float(value["$float"])
    if "$items" in value:
        return dict(from_stored(value["$items"]))
    return {k: TARGETS.get(x, x) if k == "_target_" else from_stored(x) for k, x in value.items()}
