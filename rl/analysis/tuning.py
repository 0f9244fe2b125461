"""Picks each arm's best settings from its tuning runs."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rl.analysis.metrics import METRICS, measure
from rl.config.sweep import Choice
from rl.config.tree import flatten
from rl.errors import InputError, RunError
from rl.planning.plan import Entry
from rl.store import files


def winners(choices: Sequence[Choice], plan: Sequence[Entry], metric: str) -> list[Choice]:
    """Fewest diverged runs wins, then the best mean, then the nearest to the grid's middle."""
    entries = {json.dumps(entry.arm.config, sort_keys=True): entry for entry in plan}
    rivals = defaultdict(list)
    for choice in choices:
        fixed = {key: x for key, x in flatten(choice.config).items() if not choice.tunes(key)}
        entry = entries[json.dumps(choice.config, sort_keys=True)]
        off_centre = sum(
            abs(grid.index(choice.values[key]) - (len(grid) - 1) / 2)
            for key, grid in choice.grid.items()
        )
        rank = (*_rank(entry, metric), off_centre)
        rivals[choice.name, json.dumps(fixed, sort_keys=True)].append((rank, choice))
    return [min(ranked, key=lambda each: each[0])[1] for ranked in rivals.values()]


def _rank(entry: Entry, name: str) -> tuple[int, float]:
    values, diverged, metric = [], 0, METRICS[name]
    for path in map(entry.arm.path, entry.seeds):
        record = files.read_record(path)
        if record.get("status") == "diverged":
            diverged += 1
        elif record.get("status") != "finished":
            raise RunError(f"tuning needs the run {path}: {record.get('error', 'it did not end')}")
        elif found := measure(str(path), {name: metric}, record["task"]["threshold"]):
            value = found[name][0]
            values.append(abs(value) if metric.tag == "exact/q_bias" else value)  # best at 0
        else:
            raise InputError(f"runs on {entry.arm.config['env']['name']} have no {name} to tune by")
    mean = round(float(np.mean(values or [0])), 12)
    return diverged, mean if metric.better == "lower" else -mean


def findings(choice: Choice) -> dict[str, Any]:
    """What the report says of a winner."""
    found = {}
    for key, grid in choice.grid.items():
        value, ordered = choice.values[key], all(type(x) in (int, float) for x in grid)
        edge = ordered and len(grid) > 1 and value in (min(grid), max(grid))
        found[key] = {"value": value, "grid": grid, "edge": edge}
    return found
