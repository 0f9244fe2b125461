"""Stores foreign logs as runs of a study. All are read and checked before any is written."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl.config import schema
from rl.config.compose import Composer
from rl.config.labels import IMPORTED
from rl.config.sweep import expand
from rl.config.tree import Config
from rl.config.words import parse
from rl.core import Count
from rl.errors import InputError, RunError, warn
from rl.importing import sources
from rl.importing.log import Log
from rl.origin.sources import digest as text_digest
from rl.planning import twins
from rl.planning.identity import digest
from rl.planning.prepare import Preparer
from rl.store import damage, extras, files
from rl.store.arms import Study, folder_name
from rl.store.names import to_stored
from rl.store.writer import RunWriter, write_record

VERSION = "0" * 8  # we know nothing of their code
WHOLE = 0.9  # of the budget, which a run must reach to count as finished
_KEYS = re.compile(r"[+~]*(study|agent|out|seed|steps|episodes|note|tags|env|env\.[^=/]+)=")


class Imported(NamedTuple):
    run: Path
    task: str
    agent: str
    outcome: str  # new, replaced, cut short or there already
    holds: list[str]


def import_runs(
    words: Sequence[str], tags: Mapping[str, str], config_dirs: Sequence[str | Path]
) -> list[Imported]:
    paths, given = _split(words)
    agent, seeds = given.pop("agent", "").partition("=")[2], given.pop("seed", None)
    budget: Config = {
        key: schema.convert(key, given.pop(key).partition("=")[2], Count)
        for key in ("steps", "episodes")
        if key in given
    }
    logs = sources.read(paths, tags)
    if seeds:
        _number(logs, parse(seeds).values)
    for column, word in ("agent", agent), ("task", given.get("env")):
        found = sorted({name for log in logs if (name := getattr(log, column))})
        if word and len(found) > 1:
            raise InputError(
                f"the file names several {column}s, {found[0]} and {found[1]}; leave {word} out"
            )
        if not word and not all(getattr(log, column) for log in logs):
            raise InputError(
                f"name the {column}, as in {'agent=sb3' if column == 'agent' else 'env=cartpole'}"
            )
    flags = [f"--tag={x}={y}" for x, y in tags.items()] + [f"--config-dir={x}" for x in config_dirs]
    arms, command = defaultdict(list), shlex.join(["tdlab", "import", *words, *flags])
    for log in logs:
        arms[None if "env" in given else log.task, agent or str(log.agent)].append(log)
    composer, jobs = Composer(config_dirs), list[tuple[Path, files.Record, Log]]()
    for (task, name), some in arms.items():
        record, settings = _record(composer, list(given.values()), task, name)
        _check_task(some, record["config"]["env"])
        study = Study.named(settings.out, settings.study or "default")
        folder = study.path / folder_name(record["config"], {}, record["arm"], VERSION)
        jobs += _placed(some, record | {"study": study.name, "command": command}, folder, budget)
    try:
        done = [_write(*job) for job in jobs]
        for folder, config in {run.parent: record["config"] for run, record, _ in jobs}.items():
            _align(folder, config)
        for each in done:
            extras.label(each.run, settings.note, settings.tags)
    except OSError as error:
        raise RunError.unwritable(error) from error
    return done


def _split(words: Sequence[str]) -> tuple[list[Path], dict[str, str]]:
    paths, given = [], {}
    for word in words:
        if key := _KEYS.match(word):
            given[key[1]] = word
        elif word and Path(word).expanduser().exists():
            paths.append(Path(word).expanduser())
        else:
            raise InputError(f"'{word}' is no file, no folder and no key that an import takes")
    if not paths:
        raise InputError("name the folders or files to import")
    return paths, given


def _check_task(logs: list[Log], env: Config) -> None:
    twin = {name: id for id, name in twins.CONTROL.items()}.get(env["name"])
    ours = (env.get("id") or twin or "").rpartition(":")[2]
    for log in logs:
        if log.env_id and ours and log.env_id.split("-v")[0] != ours.split("-v")[0]:
            raise InputError(f"{log.source} is a log of {log.env_id}, and not of {ours}")


def _number(logs: list[Log], seeds: list[Any]) -> None:
    if any(log.agent or log.task for log in logs):
        raise InputError("seed would change nothing: the file has its own seeds")
    if len(set(seeds)) != len(logs) or not all(type(x) is int and x >= 0 for x in seeds):
        raise InputError(f"seed needs a whole number of its own for each of the {len(logs)} runs")
    for log, seed in zip(logs, seeds):
        log.seed = seed


def _record(
    composer: Composer, words: list[str], task: str | None, agent: str
) -> tuple[files.Record, schema.Settings]:
    """The task is composed as for a run of ours, so that a report sees one task."""
    options = {name.lower(): name for name in composer.options("env")}
    # A file's text must not be read as an override, nor name a module to import.
    plain = task is None or bool(re.fullmatch(r"[A-Za-z][\w/-]*", task))
    if task is not None:
        known = task.lower() in options
        words = [f"env={options[task.lower()]}" if known else "env=gym", *words]
        words += [f"env.id='{_gymnasium_id(task) if plain else 'unknown'}'"] * (not known)
    request = expand(["agent=random", *words], composer, Preparer(composer.dirs), False, False)
    composed, facts = request.choices[0].config, {}
    env = composed["env"] | ({} if plain else {"id": task})
    try:
        inputs = request.tasks.inputs(composed)
        built = request.tasks.task(composed).task
        facts = {"max_steps": built.horizon, "threshold": built.threshold}
    except InputError:
        if not env.get("id"):
            raise
        warn(f"{env['id']} cannot be built here, so it is only a name and has no threshold")
        facts, inputs = {"threshold": env["threshold"]}, {}
    config = {"env": env, "agent": {"name": agent, "_target_": IMPORTED}, "preset": None}
    digests = {key: text_digest(text) for key, text in inputs.items()}
    record = {
        "format": files.FORMAT,
        "arm": digest([to_stored(config), digests], 10),
        "version": VERSION,
        "config": config | {"time_limit": composed["time_limit"]},
        "inputs": digests,
        "task": facts,
        "backend": "imported",
        "seconds": None,
    }
    return record | {key: {} for key in ("data", "trial", "libraries", "sources")}, request.settings


def _gymnasium_id(text: str) -> str:
    import gymnasium

    return {id.lower(): id for id in gymnasium.registry}.get(text.lower(), text)


def _placed(
    logs: list[Log], record: files.Record, folder: Path, budget: Config
) -> Iterator[tuple[Path, files.Record, Log]]:
    """A run is known by its seed, or else by its source or its files."""
    stored = _stored(folder)
    origins = {seed: each["imported"] for seed, each in stored.items()}
    others = [x for x in stored.values() if x["imported"]["source"] not in {y.source for y in logs}]
    budget = {"steps": None, "episodes": None} | (budget or _budget(logs, others))
    taken: dict[int, Log] = {}
    for log in sorted(logs, key=lambda log: log.seed is None):
        copies = [seed for seed, x in origins.items() if x["files"] == log.files]
        alike = copies or [seed for seed, x in origins.items() if x["source"] == log.source]
        free = (seed for seed in count() if seed not in origins)
        seed = log.seed if log.seed is not None else min(alike, default=next(free))
        if seed in taken and log.seed is None and copies:
            warn(f"{log.source} is a copy of {taken[seed].source}, so only seed= would keep it")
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
                f"{log.source} has the same evaluations as seed {twice[0]}, so it is that run "
                "again; import one folder that holds all of a run's logs"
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
                f"{log.source} is another run than seed {seed}, which came from {other}; "
                f"{remedy}, or remove that run"
            )
        content = text_digest(repr((log.points(), log.episodes.tobytes())))
        taken[seed], origins[seed] = (
            log,
            {"source": log.source, "files": log.files, "digest": content, "mark": mark},
        )
        config = record["config"] | budget | {"seed": seed}
        yield run, record | {"config": config, "imported": origins[seed]}, log


def _mark(log: Log) -> str | None:
    """The same for two kinds of log of one run. A flat curve could be any run's."""
    curve = [(step, f"{np.float32(x):.5g}") for step, x in log.series.get("eval/return", ())]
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


def _align(folder: Path, config: Config) -> None:
    """An arm has one budget, in whatever order its runs were imported."""
    budget = {key: config[key] for key in ("steps", "episodes")}
    for seed, record in _stored(folder).items():
        if (changed := record | {"config": record["config"] | budget}) != record:
            status, error = _ending(changed)
            write_record(folder / f"seed_{seed}", changed, status, error=error, time=record["time"])


def _write(run: Path, record: files.Record, log: Log) -> Imported:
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
            return Imported(run, *names, "there already", log.holds)
        writer = RunWriter(run, record, {}, "")
        writer.resume()
        for point in log.points():
            writer.add_point(point)
        writer.add_episodes(log.episodes.tobytes())
        ended = {"step": log.last_step, "episode": len(log.ends)}
        final = {tag: series[-1][1] for tag, series in log.series.items() if series}
        status, error = _ending(record | ended)
        writer.close(status, None, final=final, error=error, **ended)
    return Imported(
        run, *names, "cut short" if error else "replaced" if before else "new", log.holds
    )
