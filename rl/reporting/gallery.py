"""Which figures a report gets: those that fit its runs, and those that its experiment lists."""

import inspect
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from rl.analysis.claims import cells
from rl.analysis.load import budget_axis, config_keys, load_runs, read_log, rows_of
from rl.config.labels import differing
from rl.config.tree import spell
from rl.errors import InputError, unknown
from rl.reporting import curve_figures, score_figures, value_figures
from rl.store.arms import read_notes

MAX_DRAWN = 12  # arms in one figure
PLOTS = {
    "curves": curve_figures.plot_curves,
    "episodes": curve_figures.plot_episodes,
    "scores": score_figures.plot_scores,
    "sensitivity": score_figures.plot_sensitivity,
    "grid": score_figures.plot_grid,
    "values": value_figures.plot_values,
    "policy": value_figures.plot_policy,
}
_OURS = re.compile(
    r"exact/.*|(train|eval)/(return|agent_return|length|truncated|loss|q_mean|epsilon"
    r"|temperature|outside_support|gradient_cosine|update_correlation)"
)
MAX_OWN_TAGS = 12


@dataclass
class Picture:
    name: str
    plot: str
    caption: str = ""  # before what the figure says of itself
    where: str | None = None  # filters on the task's runs, in place of the study's focus
    smooth: int | None = None
    ylim: tuple[float, float] | None = None
    options: dict[str, Any] = field(default_factory=dict)  # for the plot's function


def where(runs: pd.DataFrame, filters: str) -> pd.DataFrame:
    """A key of some agent or task that these runs lack matches none of them."""
    try:
        words = shlex.split(filters)
    except ValueError as error:
        raise InputError(f"the experiment's filters {filters}: {error}") from None
    keys = [word.partition("=")[0] for word in words]
    lacking = any(key not in runs and key.startswith(("agent.", "env.")) for key in keys)
    return runs[:0] if lacking else load_runs(runs, *words) if words else runs


def from_entry(entry: dict[str, Any]) -> Picture:
    """A figure in an experiment's file. Keys that are not a Picture's go to its function."""
    own = {key: value for key, value in entry.items() if key in Picture.__dataclass_fields__}
    options = {key: value for key, value in entry.items() if key not in own}
    try:
        picture = msgspec.convert(own | {"options": options}, Picture, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"a figure of the experiment: {error}") from None
    if picture.plot not in PLOTS:
        raise unknown("plot", picture.plot, PLOTS)
    known = inspect.signature(PLOTS[picture.plot]).parameters.keys() - {"runs", "ax", "style"}
    for key in options.keys() - known:
        raise unknown(f"key of the figure {picture.name}", key, known | own.keys())
    return picture


def standard(runs: pd.DataFrame, metric: str, x: str | None) -> Iterator[Picture]:
    """Figures with a line or a row for each arm. Those that have no data are dropped later."""
    yield Picture("scores", "scores", options={"metric": metric})
    yield Picture("eval_return", "curves", options={"x": x})
    if budget_axis(runs) == "episode":
        yield Picture("eval_return_by_step", "curves", options={"x": "step"})
    yield Picture("regret", "curves", options={"tag": "exact/regret", "x": x})
    yield Picture("episode_return", "episodes")
    yield Picture("episode_length", "episodes", options={"column": "length"})
    if runs.imported.any():
        yield Picture("train_return", "curves", options={"tag": "train/return", "x": x})
    yield Picture("agent_return", "curves", options={"tag": "eval/agent_return", "x": x})
    yield Picture("loss", "curves", options={"tag": "train/loss", "x": x})
    yield Picture("q_bias", "curves", options={"tag": "exact/q_bias", "x": x})
    yield Picture("values", "values")


def own_tags(runs: pd.DataFrame) -> list[str]:
    """Those that the user's own code has logged."""
    finished = runs[runs.status == "finished"].drop_duplicates("arm")
    tags = {tag for path in finished.path for tag in read_log(path)} - {"step", "episode"}
    return sorted(tag for tag in tags if not _OURS.fullmatch(tag))


def _tuned(arms: pd.DataFrame, key: str) -> bool:
    return any(key in read_notes(Path(path).parent).tuned for path in arms.path)


def swept(runs: pd.DataFrame, finite: bool) -> Iterator[Picture]:
    """Figures over the keys that vary within an agent. Named arms may differ in anything."""
    arms = runs.drop_duplicates("arm")
    keys: dict[str, int] = {}
    for _, of_agent in arms.groupby("agent", sort=False):
        for key in differing(rows_of(of_agent[config_keys(runs)])):
            levels = of_agent[key].map(spell).nunique()
            if len(of_agent) % levels == 0 and not _tuned(of_agent, key):  # as in a grid
                keys[key] = max(keys.get(key, 0), levels)
    metric = "mean_regret" if finite else "mean_return"
    for key, levels in keys.items():
        numbers = all(type(value) in (int, float) for value in arms[key].dropna().tolist())
        if numbers and levels > 2 and f"{key.rpartition('.')[0]}.start" not in keys.keys() - {key}:
            options = {"key": key, "metric": metric}
            yield Picture(f"sensitivity_{key}", "sensitivity", where="", options=options)
    pair: Any = tuple(keys)
    if len(pair) == 2 and cells(runs, pair):
        yield Picture("grid", "grid", where="", options={"keys": pair, "metric": metric})
