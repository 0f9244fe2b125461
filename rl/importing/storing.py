"""Gives each foreign log its seed and its budget, and writes it as a run."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl.config.tree import Config
from rl.errors import InputError, RunError, warn
from rl.importing.log import Log
from rl.origin.sources import digest as text_digest
from rl.store import damage, files
from rl.store.writer import RunWriter, write_record

WHOLE = 0.9  # of the budget, which a run must reach to count as finished


class Imported(NamedTuple):
    run: Path
    task: str
    agent: str
    outcome: str  # new, replaced, interrupted or already imported
    holds: list[str]


def placed(
    logs: list[Log], record: files.Record, folder: Path, budget: Config
) -> Iterator[tuple[Path, files.Record, Log]]:
    """A run is known by its seed, or else by its source or its files."""
    stored = _stored(folder)
    origins = {seed: each["imported"] for seed, each in stored.items()}
    given = {log.source for log in logs}
    others = [x for x in stored.values() if x["imported"]["source"] not in given]
    budget = {"steps": None, "episodes": None} | (budget or _budget(logs, others))
    taken: dict[int, Log] = {}
    for log in sorted(logs, key=lambda log: log.seed is None):
        copies = [seed for seed, x in origins.items() if x["files"] == log.files]
        alike = copies or [seed for seed, x in origins.items() if x["source"] == log.source]
        free = (seed for seed in count() if seed not in origins)
        seed = log.seed if log.seed is not None else min(alike, default=next(free))
        if seed in taken and log.seed is None and copies:
            warn(f"{log.source} is a copy of {taken[seed].source}; give seed= to import it too")
            continue
        if elsewhere := set(copies) - {seed, *(x.seed for x in logs)} if not log.tabled else ():
            raise InputError(
                f"{log.source} is stored already, as seed {min(elsewhere)}; remove that run first"
            )
        mark = _mark(log)
        if (
            mark
            and log.seed is None
            and (twice := [s for s, x in origins.items() if x.get("mark") == mark and s != seed])
        ):
            raise InputError(
                f"{log.source} has the same evaluations as seed {twice[0]}, so it is the same "
                "run; import one folder that holds all of a run's logs"
            )
        run = folder / f"seed_{seed}"
        if seed in taken or (
            seed in stored and seed not in copies and not _is_newer(log, origins[seed], run)
        ):
            remedy = (
                "keep all of an agent's rows in one file"
                if log.tabled
                else "give seed= another number"
            )
            other = origins[seed]["source"]
            raise InputError(
                f"{log.source} is a different run from seed {seed}, which came from {other}; "
                f"{remedy}, or remove that run"
            )
        content = text_digest(
            repr((sorted(log.series.items()), log.ends.tobytes(), log.episodes.tobytes()))
        )
        taken[seed] = log
        origins[seed] = {"source": log.source, "files": log.files, "digest": content, "mark": mark}
        config = record["config"] | budget | {"seed": seed}
        yield run, record | {"config": config, "imported": origins[seed]}, log


def _mark(log: Log) -> str | None:
    """The same for two kinds of log of one run. A flat curve could be any run's."""
    series = log.series.get("eval/return", ())
    single = np.array([x for _, x in series], np.float32).tolist()  # as TensorBoard keeps them
    curve = [(step, f"{x:.5g}") for (step, _), x in zip(series, single)]
    return text_digest(repr(curve)) if len({x for _, x in curve}) > 2 else None


def _stored(folder: Path) -> dict[int, files.Record]:
    return {x["config"]["seed"]: x for x in map(files.readable_record, folder.glob("seed_*")) if x}


def _is_newer(log: Log, origin: Config, run: Path) -> bool:
    """Whether it is the stored run's own log, which has grown or been corrected."""
    start = next((chunk for _, chunk in files.episode_chunks(run)), log.episodes[:0])
    return origin["source"] == log.source and (
        log.tabled or log.goes_on_from(start, files.read_points(run))
    )


def _budget(logs: list[Log], stored: list[files.Record]) -> Config:
    """The longest run's. Training episodes end a little apart, so their last step is rounded."""
    counts = {len(log.ends) for log in logs} | {x["episode"] for x in stored}
    last = [log.last_step for log in logs] + [x["step"] for x in stored]
    if len(counts) == 1 and min(counts) and min(last) < WHOLE * max(last):
        return {"episodes": counts.pop()}
    evaluated = [log.series["eval/return"][-1][0] for log in logs if log.series.get("eval/return")]
    rounded = int(float(f"{max(last):.2g}"))
    stated = [*(x["config"]["steps"] or 0 for x in stored), max(evaluated, default=0), rounded]
    return {"steps": max(1, next(steps for steps in stated if steps >= WHOLE * max(last)))}


def _ending(record: files.Record) -> tuple[str, str | None]:
    """Its status, and what is wrong."""
    config = record["config"]
    share = max(record[x] / config[f"{x}s"] for x in ("step", "episode") if config[f"{x}s"])
    return (
        ("finished", None)
        if share >= WHOLE
        else ("interrupted", f"its log ends at {share:.0%} of the budget")
    )


def align(folder: Path, config: Config) -> None:
    """An arm has one budget, in whatever order its runs were imported."""
    budget = {key: config[key] for key in ("steps", "episodes")}
    for seed, record in _stored(folder).items():
        if (changed := record | {"config": record["config"] | budget}) != record:
            status, error = _ending(changed)
            write_record(folder / f"seed_{seed}", changed, status, error=error, time=record["time"])


def write(run: Path, record: files.Record, log: Log) -> Imported:
    config = record["config"]
    names = config["env"].get("id") or config["env"]["name"], config["agent"]["name"]
    run.mkdir(parents=True, exist_ok=True)
    if not (lock := files.claim(run)):
        raise RunError(f"another command is writing {run}")
    with closing(lock):
        before = files.readable_record(run)
        same = before and all(
            before["imported"][x] == record["imported"][x] for x in ("digest", "files")
        )
        if same and not damage.damaged_file(run, before):
            return Imported(run, *names, "already imported", log.holds)
        writer = RunWriter(run, record, {}, "")
        writer.resume()
        for point in log.points():
            writer.add_point(point)
        writer.add_episodes(log.episodes.tobytes())
        ended = {"step": log.last_step, "episode": len(log.ends)}
        final = {tag: series[-1][1] for tag, series in log.series.items() if series}
        status, error = _ending(record | ended)
        with writer.closing(status, None, final=final, error=error, **ended):
            pass
    return Imported(
        run, *names, "interrupted" if error else "replaced" if before else "new", log.holds
    )
