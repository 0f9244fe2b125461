"""Grid worlds from a text map: S start, G goal, X pit, # wall, . free."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from rl.core import Array, FileText, Finite, Natural, Probability
from rl.envs.finite import Mdp, check_size, make_tables, time_limit
from rl.errors import InputError

Move = Literal["up", "down", "right", "left"]
MOVES = {"up": (-1, 0), "down": (1, 0), "right": (0, 1), "left": (0, -1)}
ONE_HOT_CELLS = 1024  # above this, a network sees the row and the column one-hot


def grid(
    map: FileText | None = None,
    layout: str | None = None,
    actions: Sequence[Move] = ("up", "down", "right", "left"),
    step_reward: Finite = 0.0,
    goal_reward: Finite = 1.0,
    pit_reward: Finite = -1.0,
    pit: Literal["end", "restart"] = "end",
    slip: Probability = 0.0,
    wind: Sequence[Natural] = (),
    features: Literal["one_hot", "coordinates", "index"] = "one_hot",
) -> Mdp:
    """A move into a wall or off the map stays in place.

    With probability `slip` a move goes to one of its two sides instead. `wind` pushes up by so
    many cells in each column. Entering a goal or a pit pays its reward in place of a step's.
    """
    if map is None and layout is None:
        raise InputError("give a map with env.map=FILE")
    cells = parse_map(layout or "" if map is None else map)
    height, width = cells.shape
    if not actions:
        raise InputError("env.actions is empty")
    if wind and len(wind) != width:
        raise InputError(f"env.wind has {len(wind)} entries for {width} columns")
    flat = cells.ravel()
    start = (flat == "S") / (flat == "S").sum()
    if pit == "restart" and np.count_nonzero(start) > 1:
        raise InputError("env.pit=restart needs a map with one start")

    state = np.flatnonzero(np.isin(flat, ["S", "."]))
    row, column = np.divmod(state, width)
    push = np.array(wind)[column] if wind else 0
    outcomes = []
    for action, name in enumerate(actions):
        down, right = MOVES[name]
        turns = [(down, right, 1 - slip), (right, down, slip / 2), (-right, -down, slip / 2)]
        for dr, dc, prob in turns if slip else turns[:1]:
            to = (row + dr - push).clip(0, height - 1) * width + (column + dc).clip(0, width - 1)
            to = np.where(flat[to] == "#", state, to)
            goal, fell = flat[to] == "G", flat[to] == "X"
            reward = np.select([goal, fell], [goal_reward, pit_reward], step_reward)
            if pit == "restart":
                to, fell = np.where(fell, start.argmax(), to), np.zeros_like(fell)
            columns = np.broadcast_arrays(state, action, to, prob, reward, 0, goal | fell)
            outcomes.append(np.column_stack(columns))
    mdp = Mdp(
        make_tables(start, len(actions), np.concatenate(outcomes)),
        states=range(cells.size),
        actions=actions,
        sizes=cells.shape if cells.size > ONE_HOT_CELLS else (),
        features=_features(features, height, width),
        cells=cells,
    )
    return replace(mdp, max_steps=time_limit(len(state), _shortest_path(mdp, cells)))


def parse_map(text: str) -> Array:
    rows = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    if not rows:
        raise InputError("the map is empty")
    if all(len(cell) == 1 for _, line in rows for cell in line.split()):  # "S . . G"
        rows = [(n, "".join(line.split())) for n, line in rows]
    check_size(sum(len(line) for _, line in rows), 1)
    top, width = rows[0][0], len(rows[0][1])
    for n, line in rows:
        if strange := set(line) - set("SGXsgx#."):
            at = min(line.index(each) for each in strange)
            raise InputError(
                f"line {n}, column {at + 1}: unknown character {line[at]!r}; "
                "use S (start), G (goal), X (pit), # (wall) and . (free)"
            )
        if len(line) != width:
            raise InputError(f"line {n} has {len(line)} cells, but line {top} has {width}")
    cells = np.array([list(line.upper()) for _, line in rows])
    for letter, name in ("S", "start"), ("G", "goal"):
        if letter not in cells:
            raise InputError(f"the map has no {name}: mark a cell with {letter}")
    return cells


def _shortest_path(mdp: Mdp, cells: Array) -> int:
    t = mdp.tables
    origin = mdp.distance.repeat(t.n_actions).repeat(np.diff(t.first))
    arriving = (origin >= 0) & (cells.ravel()[t.next] == "G")
    if missed := np.setdiff1d(np.flatnonzero(cells == "G"), t.next[arriving]).tolist():
        row, column = divmod(missed[0], cells.shape[1])
        raise InputError(
            f"the goal in row {row + 1}, column {column + 1} cannot be reached from the start"
        )
    return int(origin[arriving].min()) + 1


def _features(kind: str, height: int, width: int) -> Array | None:
    index = np.arange(height * width)
    if kind == "coordinates":
        row, column = np.divmod(index, width)
        return np.column_stack([column - width / 2, row - height / 2]) / max(height, width)
    return index[:, None] if kind == "index" else None
