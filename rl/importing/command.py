"""From an import's words to its runs. All logs are read and checked before any is written."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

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
from rl.importing.storing import Imported, align, placed, write
from rl.origin.sources import digest as text_digest
from rl.planning import twins
from rl.planning.identity import digest
from rl.planning.prepare import Preparer
from rl.store import extras, files
from rl.store.arms import Study, folder_name
from rl.store.names import to_stored

VERSION = "0" * 8  # we know nothing of their code
_KEYS = re.compile(r"[+~]*(study|agent|out|seed|steps|episodes|note|tags|env|env\.[^=/]+)=")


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
        jobs += placed(some, record | {"study": study.name, "command": command}, folder, budget)
    try:
        done = [write(*job) for job in jobs]
        for folder, config in {run.parent: record["config"] for run, record, _ in jobs}.items():
            align(folder, config)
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
            raise InputError(f"'{word}' is not a file, a folder or a key that import accepts")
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
        raise InputError(f"seed needs a different whole number for each of the {len(logs)} runs")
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
        warn(f"{env['id']} cannot be built here, so only its name is stored, with no threshold")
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
