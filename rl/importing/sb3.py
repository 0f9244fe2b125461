"""Stable-Baselines3's monitor files and evaluations.npz."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rl.core import Array
from rl.errors import InputError
from rl.importing import sheet
from rl.importing.log import Log, once_each


def add_monitors(log: Log, paths: Sequence[Path]) -> None:
    """Several are one run's parallel envs, so their episodes merge in the order that they ended."""
    times, returns, lengths = np.concatenate([_monitor(path) for path in paths], axis=1)
    with paths[0].open("rb") as file:
        stated = re.search(rb'"env_id": "([\w/-]+-v\d+)"', file.readline(4096))
    log.env_id = stated[1].decode() if stated else None
    order = np.argsort(times, kind="stable")
    log.set_episodes(returns[order], lengths[order], lengths[order].cumsum().astype(int))


def _monitor(path: Path) -> Array:
    if path.stat().st_size < 4096 and len(path.read_bytes().splitlines()) < 2:  # it has only begun
        return np.zeros((3, 0))
    if not (table := sheet.read(path, ("r", "l", "t"))):
        raise InputError(f"{path} is not a monitor file: it lacks the columns r, l and t")
    returns, times = map(np.array, table.numbers("r", "t"))
    lengths = np.array(table.counts("l"))
    if not (np.isfinite(returns).all() and np.isfinite(times).all() and lengths.all()):
        raise InputError(f"{path} has an episode without a return, a length or a time")
    restarts = np.where(np.diff(times) < 0, times[:-1], 0)  # a resumed run's clock starts again
    times[1:] += restarts.cumsum()
    began = re.search(r"t_start\W+(\d+\.?\d*)", " ".join(table.title))
    return np.array([times + (float(began[1]) if began else 0), returns, lengths])


def add_evaluations(log: Log, path: Path) -> None:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            steps = arrays["timesteps"].astype(int).tolist()
            for name, tag in ("results", "eval/return"), ("ep_lengths", "eval/length"):
                if steps and (name in arrays or name == "results"):
                    means = arrays[name].reshape(len(steps), -1).mean(axis=1, dtype=float).tolist()
                    kept = once_each((x, y, True) for x, y in zip(steps, means) if np.isfinite(y))
                    log.series[tag] = kept
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        reason = "it holds pickles, which are never loaded" if "pickle" in str(error) else error
        raise InputError(f"{path} cannot be read: {reason}") from None
