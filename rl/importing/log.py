"""One foreign run, in our tags."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from rl.core import EPISODE, Array
from rl.errors import InputError, unknown

Series = list[tuple[int, float]]  # steps and values
POINTS = 100
RETURNS = "eval/return", "train/return", "episodes/return"
# CleanRL evaluates once at the end, and logs each episode under its index in place of a step.
FINAL = "final/return"
KNOWN = {
    "charts/episodic_return": "episodes/return",
    "charts/episodic_length": "episodes/length",
    "charts/epsilon": "train/epsilon",
    "losses/td_loss": "train/loss",
    "losses/q_values": "train/q_mean",
    "eval/episodic_return": FINAL,
    "rollout/ep_rew_mean": "train/return",
    "rollout/ep_len_mean": "train/length",
    "rollout/exploration_rate": "train/epsilon",
    "eval/mean_reward": "eval/return",
    "eval/mean_ep_length": "eval/length",
}
OURS = {*KNOWN.values(), *RETURNS} - {FINAL}
_TRAINING = "train/", "episodes/"


@dataclass
class Log:
    source: str
    files: str = ""  # a digest, by which a copy or a moved folder is known
    series: dict[str, Series] = field(default_factory=dict)  # each step once, in order
    episodes: Array = field(default_factory=lambda: np.zeros(0, EPISODE))
    ends: Array = field(default_factory=lambda: np.zeros(0, int))  # the step of each episode
    env_id: str | None = None  # as a monitor file states it
    tabled: bool = False  # one of a table's runs, whose numbers the user may correct
    # What the file or its name says.
    seed: int | None = None
    agent: str | None = None
    task: str | None = None

    def set_episodes(self, returns: Iterable[float], lengths: Iterable[float], ends: Array) -> None:
        self.episodes, self.ends = np.zeros(len(ends), EPISODE), ends
        self.episodes["return"], self.episodes["length"] = list(returns), list(lengths)

    def goes_on_from(self, episodes: Array, points: list[dict[str, float]]) -> bool:
        """Whether it starts as these do."""
        if n := min(len(episodes), len(self.episodes), 10):
            return episodes[:n].tobytes() == self.episodes[:n].tobytes()
        firsts = ((tag, next((x for x in points if tag in x), None)) for tag in RETURNS)
        return all(
            (x["step"], x[tag]) == self.series[tag][0]
            for tag, x in firsts
            if x and self.series.get(tag)
        )

    @property
    def last_step(self) -> int:
        return max([0, *self.ends[-1:].tolist(), *(x[-1][0] for x in self.series.values() if x)])

    @property
    def holds(self) -> list[str]:
        found = {
            "evaluations": self.series.get("eval/return"),
            "training episodes": len(self.ends),
            "a training curve": self.series.get("train/return") and not len(self.ends),
        }
        return [name for name, there in found.items() if there]

    def points(self) -> list[dict[str, float]]:
        """As in our own log. Episodes give a hundred points of `train/return`."""
        by_step: dict[int, dict[str, float]] = {}
        for tag, series in (self.series | self._binned()).items():
            for step, value in series:
                by_step.setdefault(step, {})[tag] = value
        steps = sorted(by_step)
        counts = np.searchsorted(self.ends, steps, "right").tolist()
        return [{"step": step, "episode": n, **by_step[step]} for step, n in zip(steps, counts)]

    def _binned(self) -> dict[str, Series]:
        if not len(self.ends):
            return {}
        edges = np.unique(np.linspace(0, self.ends[-1], POINTS + 1)[1:].round().astype(int))
        bins = np.searchsorted(edges, self.ends)
        counts = np.bincount(bins)
        binned = {}
        for column in "return", "length":
            means = np.bincount(bins, self.episodes[column])[counts > 0] / counts[counts > 0]
            binned[f"train/{column}"] = list(zip(edges[counts > 0].tolist(), means.tolist()))
        return binned


def check_tags(tags: Mapping[str, str]) -> None:
    for theirs, ours in tags.items():
        if ours not in OURS:
            raise unknown(f"tdlab tag for {theirs},", ours, OURS)
        if ours.startswith("eval/") and KNOWN.get(theirs, theirs).startswith(_TRAINING):
            raise InputError(f"{theirs} comes from training, so it cannot count as an evaluation")


def once_each(series: Iterable[tuple[int, float, bool]]) -> Series:
    """A run that goes back to an earlier step was resumed there, and what it had logged since goes.

    Each value comes with whether it is a new file's first, which also replaces an equal step.
    """
    kept: Series = []
    for step, value, begins in series:
        if kept and (step < kept[-1][0] or begins):
            while kept and kept[-1][0] >= step:
                kept.pop()
        kept.append((step, value))
    return kept


def add_series(log: Log, found: Mapping[str, Series], tags: Mapping[str, str]) -> None:
    """Each is in the order of its steps. What the log holds already stays."""
    named: dict[str, Series] = {}
    for theirs in sorted(found, key=lambda tag: tag in tags):  # so that the user's choice wins
        ours = tags.get(theirs) or KNOWN.get(theirs, theirs)
        if ours not in ("step", "episode") and not ours.startswith("exact/"):
            named[ours] = [(step, x) for step, x in found[theirs] if math.isfinite(x)]
    returns, lengths = named.pop("episodes/return", []), named.pop("episodes/length", [])
    if returns and not len(log.ends):
        ends = np.array([step for step, _ in returns])
        aligned = [step for step, _ in lengths] == ends.tolist()
        sizes = [x for _, x in lengths] if aligned else np.diff(ends, prepend=0)
        log.set_episodes((x for _, x in returns), np.maximum(sizes, 1), ends)
    final = named.pop(FINAL, [])
    if [step for step, _ in final] != list(range(len(final))):  # so they are steps after all
        steps, which = np.unique([step for step, _ in final], return_inverse=True)
        means = np.bincount(which, [x for _, x in final]) / np.bincount(which)
        final, named = [], {"eval/return": list(zip(steps.tolist(), means.tolist()))} | named
    for tag, series in named.items():
        if series and tag not in log.series:
            log.series[tag] = list(dict(series).items())
    if final and "eval/return" not in log.series:
        log.series["eval/return"] = [(log.last_step, float(np.mean([x for _, x in final])))]
