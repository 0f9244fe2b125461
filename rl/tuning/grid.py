"""Picks each arm's best settings from a grid."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rl.config.choice import Choice
from rl.planning.arm import Entry
from rl.planning.identity import digest, template, untuned
from rl.tuning.score import score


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
        return *score(entries[key], metric).rank, off_centre

    return [choice for some in rivals.values() for choice in min(some.items(), key=rank)[1]]


def findings(choice: Choice) -> dict[str, Any]:
    """What the report says of a winner."""
    values = ((key, choice.values[key], grid) for key, grid in choice.grid.items())
    return {key: {"value": x, "grid": grid, "edge": on_edge(x, grid)} for key, x, grid in values}


def on_edge(value: Any, grid: list[Any]) -> bool:
    ordered = len(grid) > 1 and all(type(x) in (int, float) for x in grid)
    return ordered and value in (min(grid), max(grid))
