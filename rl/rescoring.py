"""Scores stored agents again, and keeps each result beside its run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rl.analysis.metrics import CURVE_METRICS, METRICS
from rl.config.tree import Config, spell
from rl.config.words import parse
from rl.errors import InputError, RunError, cause, warn
from rl.store import extras, files, listing
from rl.store.catalog import Row
from rl.store.filters import finished, scan
from rl.store.names import to_stored
from rl.trained import Trained
from rl.training.evaluate import Evaluator

SLICE = 10_000  # steps, between which Ctrl-C is noticed
MAX_EPISODES = 10**7


def rescore(
    root: str | Path, filters: Sequence[str], episodes: int, words: Sequence[str], name: str | None
) -> Iterator[Row]:
    """`words` change the task. A run that cannot be scored so is left out, with a warning."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"the episodes must number from 1 to {MAX_EPISODES:,}")
    changes = dict(map(_change, words))
    name = name or _name(episodes, changes)
    every = scan(root, filters)
    rows = finished(every, root, filters)
    _check_name(name, episodes, changes, rows, every)
    refusals: dict[tuple[str, ...], str] = {}
    scored = False
    with threadpool_limits(1):
        for row in rows:
            if (arm := (row["study"], row["task"], row["arm"])) in refusals:
                continue
            try:
                result = _evaluate(Path(row["path"]), episodes, changes)
            except Exception as error:  # the user's task or agent may raise anything
                refusals[arm] = str(error) if isinstance(error, InputError) else cause(error)
                continue
            try:
                extras.add_evaluation(Path(row["path"]), name, result)
            except OSError as error:
                raise RunError.unwritable(error) from error
            names = {key: row[key] for key in ("run", "study", "task", "arm", "seed")}
            found = {"return": result.mean, "sd": result.deviation, "length": result.length}
            scored = True
            yield names | {"metric": name, **found, "final_return": row["final_return"]}
    if not scored:
        raise InputError(next(iter(refusals.values())))
    for (_, task, label), reason in refusals.items():
        warn(f"{task}, {label} is left out: {reason}")


def _check_name(
    name: str, episodes: int, changes: Config, rows: list[Row], every: list[Row]
) -> None:
    """Within a study, a name must mean one thing."""
    if name in {*METRICS, *CURVE_METRICS, *listing.COLUMNS} or name.endswith("_sd"):
        raise InputError(f"the name {name} is tdlab's own; give another")
    studies, again = {row["study"] for row in rows}, {row["path"] for row in rows}
    for row in every:
        if name in row["evaluations"] and row["study"] in studies and row["path"] not in again:
            stored = extras.read(row["path"]).evaluations[name]
            if (stored.episodes, stored.changes) != (episodes, to_stored(changes)):
                raise InputError(
                    f"{row['run']} has another evaluation called {name}; give a new name"
                )


def _change(text: str) -> tuple[str, object]:
    if (word := parse(text)).is_sweep or word.prefix == "~":
        raise InputError(f"'{text}': give each key one value, and evaluate again for another")
    return word.key, word.values[0]


def _name(episodes: int, changes: Config) -> str:
    """As a metric."""
    settings = [f"{key.removeprefix('env.')}={spell(changes[key])}" for key in sorted(changes)]
    return " ".join(["return", *settings, f"episodes={episodes}"])


def _evaluate(run: Path, episodes: int, changes: Config) -> extras.Evaluation:
    """With the chance of the run's last evaluation, so that as many episodes give its score."""
    trained = Trained(run, changes=changes)
    record, rng = trained.record, np.random.default_rng([2, trained.config["seed"]])
    with closing(trained.task):
        evaluate = Evaluator(trained.task, trained.agent, rng, episodes)
        played = evaluate(int(files.last_point(run)["step"]), SLICE, lambda: None)
    mean = played.score / episodes
    if not math.isfinite(played.squares):
        raise InputError("its returns are not finite")
    variance = max(0.0, played.squares - episodes * mean**2) / max(1, episodes - 1)
    means = mean, math.sqrt(variance), played.length / episodes, played.truncated / episodes
    return extras.Evaluation(episodes, to_stored(changes), *means, record["time"])
