"""Picks each arm's best settings from its tuning runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rl.analysis.metrics import METRICS, measure
from rl.config.choice import Choice
from rl.errors import InputError, RunError
from rl.planning.arm import Entry
from rl.planning.identity import digest, template, untuned
from rl.store import files


def winners(choices: Sequence[Choice], plan: Sequence[Entry], metric: str) -> list[Choice]:
    """Fewest diverged runs wins, then the best mean, then the nearest to the grid's middle."""
    entries = {digest(template(entry.choices[0]), 16): entry for entry in plan}
    rivals: dict[Any, dict[str, list[Choice]]] = defaultdict(lambda: defaultdict(list))
    for choice in choices:  # several have one template if their config depends on the seed
        rivals[choice.entry, digest(untuned(choice), 16)][digest(template(choice), 16)].append(
            choice
        )

    def rank(item: tuple[str, list[Choice]]) -> tuple[float, ...]:
        key, (choice, *_) = item
        off_centre = sum(
            abs(grid.index(choice.values[name]) - (len(grid) - 1) / 2)
            for name, grid in choice.grid.items()
        )
        return *_rank(entries[key], metric), off_centre

    return [choice for some in rivals.values() for choice in min(some.items(), key=rank)[1]]


def _rank(entry: Entry, name: str) -> tuple[int, float]:
    values, diverged, metric = [], 0, METRICS[name]
    for path in map(entry.path, entry.seeds):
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
