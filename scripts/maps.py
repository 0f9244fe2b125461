"""Generated maps, for the benchmark and the checks of default settings."""

import numpy as np


def room(side: int) -> str:
    cells = "S" + "." * (side * side - 2) + "G"
    return "\n".join(cells[i : i + side] for i in range(0, len(cells), side))


def maze(side: int, seed: int) -> str:
    """Carved by a depth-first search, with the goal at its deepest point."""
    rng, cells = np.random.default_rng(seed), np.full((side, side), "#")
    path, deepest = [(0, 0)], (0, (0, 0))
    cells[0, 0] = "S"
    while path:
        row, column = path[-1]
        around = (row + 2, column), (row - 2, column), (row, column + 2), (row, column - 2)
        closed = [to for to in around if min(to) >= 0 and max(to) < side and cells[to] == "#"]
        if not closed:
            path.pop()
            continue
        to = closed[rng.integers(len(closed))]
        cells[to] = cells[(row + to[0]) // 2, (column + to[1]) // 2] = "."
        path.append(to)
        deepest = max(deepest, (len(path), to))
    cells[deepest[1]] = "G"
    return "\n".join(map("".join, cells))
