"""Values, a policy and its path on a grid world."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from rl.core import Array
from rl.envs.finite import Mdp
from rl.envs.grid import MOVES
from rl.reporting.score_figures import colour_bar

BLUES = LinearSegmentedColormap.from_list("values", ["#EEF3F7", "#4A9FD8"], 64)
BACKING = {"color": "white", "alpha": 0.85, "pad": 0.5, "linewidth": 0}  # the path runs beneath
_HALF = [(0, 0.012), (0.14, 0.012), (0.14, 0.055)]
ARROW = np.array([*_HALF, (0.24, 0), *((x, -y) for x, y in _HALF[::-1])])


def greedy_actions(q: Array) -> Array:
    """Marks every action of highest value."""
    return q >= np.fmax.reduce(q, axis=1, keepdims=True)


def draw_grid(
    ax: Axes, mdp: Mdp, values: Array, chosen: Array, label: str, font_size: float = 10
) -> None:
    """`values` has a number for each state, and `chosen` marks the actions that get an arrow."""
    cells = mdp.cells
    assert cells is not None
    height, width = cells.shape
    free = mdp.acting
    shown = np.where(free & np.isfinite(values), values, np.nan).reshape(cells.shape)
    kinds = np.select([cells == "#", cells == "X", cells == "G"], [1, 2, 3])
    ax.imshow(kinds, cmap=ListedColormap(["white", "0.25", "#F4C7A1", "#F0E442"]), vmin=0, vmax=3)
    image = ax.imshow(shown, cmap=BLUES)
    colour_bar(ax, image, label, 0.25 / max(width, 6))

    rows, columns = np.divmod(mdp.likeliest_path(chosen), width)
    ax.plot(columns, rows, color="#D55E00", linewidth=min(3, 150 / width), alpha=0.6)
    # A cell's side in points decides what there is room for.
    inches = ax.get_position(original=True).width * ax.figure.get_figwidth()  # type: ignore[union-attr]
    side, arrows = min(0.9 * inches / width, 0.75 * inches / height) * 72, []
    for state in range(cells.size) if side >= 8 else ():
        row, column = divmod(state, width)
        if cells[row, column] in "SGX":
            at = (column, row) if not free[state] else (column - 0.33, row - 0.3)
            ax.text(
                *at, cells[row, column], ha="center", va="center", size=min(font_size, 0.8 * side)
            )
        for action in np.flatnonzero(chosen[state] & free[state]).tolist():
            down, right = MOVES[mdp.actions[action]]
            arrows.append(ARROW @ [[right, down], [-down, right]] + (column, row))
        if free[state] and side >= 3.1 * font_size:
            ax.text(
                column,
                row + 0.38,
                f"{values[state]:{'.0e' if 0 < abs(values[state]) < 0.01 else '.3g'}}",
                ha="center",
                va="center",
                size=0.75 * font_size,
                bbox=BACKING,
            )
    ax.add_collection(PolyCollection(arrows, color="k", linewidth=0.5, zorder=3))
    ax.locator_params(integer=True, min_n_ticks=1, nbins=6)
    ax.set(xlabel="Column", ylabel="Row", xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
