"""Values, a policy and its path on a grid world."""

import numpy as np
import seaborn as sns
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke

from rl.core import Array
from rl.envs.finite import Mdp
from rl.envs.grid import MOVES

HALO = [withStroke(linewidth=1.5, foreground="white")]  # keeps a number clear of the path


def greedy_actions(q: Array) -> Array:
    """Marks every action of highest value."""
    return q >= np.fmax.reduce(q, axis=1, keepdims=True)


def draw_grid(ax: Axes, mdp: Mdp, values: Array, chosen: Array, label: str) -> None:
    """`values` has a number for each state, and `chosen` marks the actions that get an arrow."""
    cells = mdp.cells
    assert cells is not None
    height, width = cells.shape
    free = mdp.acting
    shown = np.where(free & np.isfinite(values), values, np.nan).reshape(cells.shape)
    kinds = np.select([cells == "#", cells == "X", cells == "G"], [1, 2, 3])
    ax.imshow(kinds, cmap=ListedColormap(["white", "0.25", "#F4C7A1", "#F0E442"]), vmin=0, vmax=3)
    image = ax.imshow(shown, cmap=sns.light_palette("#4A9FD8", as_cmap=True))
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.25 / max(width, 6), 1)), label=label)

    rows, columns = np.divmod(mdp.likeliest_path(chosen), width)
    ax.plot(columns, rows, color="#D55E00", linewidth=min(3, 150 / width), alpha=0.6)
    # A cell's side in points decides what there is room for.
    box = ax.get_window_extent()
    side = min(box.width / width, 1.1 * box.height / height) * 72 / ax.figure.dpi
    for state in range(cells.size) if side >= 8 else ():
        row, column = divmod(state, width)
        if cells[row, column] in "SGX":
            at = (column, row) if not free[state] else (column - 0.33, row - 0.3)
            ax.text(*at, cells[row, column], ha="center", va="center", weight="bold")
        for action in np.flatnonzero(chosen[state] & free[state]).tolist():
            down, right = MOVES[mdp.actions[action]]
            ax.arrow(
                column,
                row,
                0.14 * right,
                0.14 * down,
                head_width=0.11,
                head_length=0.1,
                color="k",
                zorder=3,
            )
        if free[state] and side >= 3.1 * rcParams["font.size"]:
            ax.text(
                column,
                row + 0.38,
                f"{values[state]:{'.0e' if 0 < abs(values[state]) < 0.01 else '.3g'}}",
                ha="center",
                va="center",
                size="x-small",
                path_effects=HALO,
            )
    ax.grid(False)
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.set(xlabel="Column", ylabel="Row", xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
