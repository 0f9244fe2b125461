"""Tasks and values as terminal text."""

import sys
from collections.abc import Sequence

import numpy as np
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from rl.core import Array, Spec
from rl.envs.finite import Mdp

ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
STYLES = {"#": "dim", "X": "red", "G": "bold green", "@": "bold reverse"}
VIEW = 30  # rows and columns shown of a large map


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    """Cells are plain text, never rich's markup."""
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        shown.add_column(Text(name), overflow="fold")
    for row in rows:
        shown.add_row(*map(Text, row))
    return shown


def show(content: RenderableType) -> None:
    """Unwrapped, unless it goes to a terminal."""
    Console(width=None if sys.stdout.isatty() else 240).print(content)


def grid(mdp: Mdp, q: Array | None = None, state: int | None = None) -> Text:
    """The map with the agent on it, or with each cell's greedy action; · where all tie."""
    assert mdp.cells is not None
    cells = mdp.cells.ravel().copy()
    if q is not None:
        arrows = np.array([ARROWS[action] for action in mdp.actions])
        known = np.nan_to_num(q, nan=-np.inf)
        chosen = np.where((known == known[:, :1]).all(axis=1), "·", arrows[known.argmax(axis=1)])
        cells = np.where(mdp.acting, chosen, cells)
    if state is not None:
        cells[state] = "@"
    top, left = (max(0, x - VIEW // 2) for x in divmod(state or 0, mdp.cells.shape[1]))
    if max(mdp.cells.shape) <= VIEW:
        top = left = 0
    text = Text()
    for row in cells.reshape(mdp.cells.shape)[top : top + VIEW, left : left + VIEW]:
        for cell in row:
            text.append(f"{cell} ", STYLES.get(cell, ""))
        text.append("\n")
    return text


def board(cells: Array) -> Text:
    """Layers of booleans, as MinAtar's games are. Each has a letter and a colour; the last wins."""
    text = Text()
    for row in (cells.astype(bool) * np.arange(1, cells.shape[2] + 1)).max(axis=2).tolist():
        for layer in row:
            letter = chr(ord("a") + layer - 1) if layer else "·"
            text.append(f"{letter} ", f"bold reverse color({1 + layer % 14})" if layer else "dim")
        text.append("\n")
    return text


def is_board(spec: Spec) -> bool:
    small = len(spec.shape) == 3 and max(spec.shape[:2]) <= VIEW and spec.shape[2] <= 26
    return small and spec.dtype == np.uint8 and bool(np.max(spec.high) == 1)


def state_name(mdp: Mdp | None, state: int) -> str:
    if mdp is None:
        return str(state)
    return str(mdp.states[state] if mdp.cells is None else divmod(int(state), mdp.cells.shape[1]))


def q_table(mdp: Mdp | None, q: Array, limit: int, **columns: Array) -> Table:
    """A row for each state in which the agent acts, up to a limit. Illegal actions are blank."""
    acting = mdp.acting if mdp else np.ones(len(q), bool)
    states = np.flatnonzero(acting | np.any([x != 0 for x in columns.values()], axis=0))
    legal = mdp.legal if mdp else q > -np.inf
    rows = [
        [
            state_name(mdp, s),
            *(f"{column[s]:.7g}" for column in columns.values()),
            *(f"{value:.7g}" if ok else "" for value, ok in zip(q[s], legal[s])),
        ]
        for s in states[:limit]
    ]
    actions = mdp.actions if mdp else map(str, range(q.shape[1]))
    shown = table(["state", *columns, *(f"Q {action}" for action in actions)], rows)
    if len(states) > limit:
        shown.caption = f"{limit} of {len(states):,} states"
    return shown
