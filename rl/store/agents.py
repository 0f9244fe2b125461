"""A final agent's state as an .npz file without pickles."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from rl.errors import InputError
from rl.store import migration
from rl.store.files import AGENT


def pack_agent(state: Any) -> dict[str, Any]:
    """Nested state as named arrays, with its structure as JSON under `tree`."""
    arrays = {}

    def describe(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            items = [[describe(k, ""), describe(x, f"{name}.{k}")] for k, x in value.items()]
            return {"dict": items}
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            return {kind: [describe(x, f"{name}.{i}") for i, x in enumerate(value)]}
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        tensor = hasattr(value, "detach")
        if not tensor and not (isinstance(value, np.ndarray) and value.dtype != object):
            raise InputError(f"cannot store the agent's state{name}, a {type(value).__name__}")
        name = name.lstrip(".") or "state"
        while name in arrays or name in ("tree", "file", "allow_pickle"):
            name += "_"
        arrays[name] = value.detach().cpu().numpy() if tensor else value
        return {"tensor" if tensor else "array": name}

    return {"tree": np.array(json.dumps(describe(state, "")).encode()), **arrays}


def read_agent(run: Path) -> Any:
    if not (run / AGENT).exists():
        raise InputError(
            f"{run} holds no agent: its class has no state_dict, or {AGENT} is missing"
        )

    def rebuild(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind == "dict":
            return migration.upgrade_state({rebuild(key): rebuild(x) for key, x in content})
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(rebuild, content))
        if kind == "tensor":
            import torch

            return torch.from_numpy(arrays[content])
        return arrays[content]

    with np.load(run / AGENT) as arrays:
        return rebuild(json.loads(arrays["tree"].item()))
