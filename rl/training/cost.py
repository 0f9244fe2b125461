"""A rough guess at a step's time, for sizing slices, batches of runs and a cluster's jobs."""

from typing import Any

from rl.config.tree import Config
from rl.core import Agent, Env
from rl.jit import compilable


def step_seconds(env: Env, agent: Agent, keys: Config) -> float:
    """`keys` are the agent's config."""
    if (net := getattr(agent, "net", None)) is not None and "batch_size" in keys:
        batch = keys["batch_size"] / keys.get("train_every", 1) if keys.get("replay", True) else 1
        own = 2e-6 + 1e-10 * _multiplications(net) * (2 + batch)
    elif net is not None and "epochs" in keys:
        own = 2e-6 + 1e-10 * _multiplications(net) * (1 + keys["epochs"])
    elif hasattr(agent, "table") or hasattr(agent, "ties"):
        own = 1e-6 if "lam" in keys else 5e-8 * (1 + keys.get("planning", 0))
        own *= 1 + keys.get("tilings", 1) / 4
    else:
        own = 1e-5
    return own + (5e-4 if not compilable(agent) else 0 if compilable(env) else 5e-5)


def _multiplications(net: Any) -> int:
    if hasattr(net, "program"):
        linear = net.program.layers[net.program.layers["kind"] == 0]
        return int((linear["rows"] * linear["inputs"] * linear["outputs"]).sum())
    parameters = getattr(net, "parameters", ())
    return sum(each.numel() for each in (parameters() if callable(parameters) else parameters))
