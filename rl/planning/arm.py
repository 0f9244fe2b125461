"""An arm that is ready to run, and its entry in a command's plan."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from rl.build import Setup
from rl.config.tree import Config
from rl.origin import sources
from rl.store import damage, files
from rl.store.arms import belongs
from rl.store.writer import mend_events, write_record

if TYPE_CHECKING:  # workers import this module, and need no Hydra
    from rl.config.choice import Choice


@dataclass
class Arm:
    """All that a worker needs to make one of this arm's runs."""

    setup: Setup
    code: sources.Code
    libraries: dict[str, str]
    data: dict[str, str]  # a digest for each file that the user's code reads
    seconds: float  # a rough guess for one run
    built_in: bool  # only our own compiled code runs
    key: str = ""
    version: str = ""
    folder: Path = Path()
    extra: dict[str, Any] = field(default_factory=dict)  # for the record
    diff: str = ""
    starts: dict[int, Path] = field(default_factory=dict)  # by seed, the run that it starts from

    @property
    def config(self) -> Config:
        return self.setup.config

    @cached_property
    def kind(self) -> tuple[Any, ...]:
        """The same for arms whose steps cost much the same, compared with the guess."""
        env, agent = self.config["env"], self.config["agent"]
        chosen = env.get("id"), env.get("game"), agent.get("backend"), agent.get("network")
        return env["name"], agent["name"], self.built_in, *map(str, chosen)

    @property
    def inputs(self) -> dict[str, str]:
        return {key: sources.digest(text) for key, text in self.setup.inputs.items()}

    @property
    def sources(self) -> dict[str, str]:
        script = self.setup.script.digest
        return self.code.digests | ({"__main__": script} if script else {})

    def path(self, seed: int) -> Path:
        return self.folder / f"seed_{seed}"

    def record(self, seed: int) -> files.Record:
        homes = {
            str(path.parents[name.count(".") + (path.stem == "__init__")])
            for name, path in self.code.files.items()
            if not sources.is_ours(name)
        }
        return {
            "format": files.FORMAT,
            "study": self.folder.parent.name,
            "arm": self.key,
            "version": self.version,
            "config": {**self.config, "seed": seed},
            "inputs": self.inputs,
            "data": self.data,
            "trial": msgspec.to_builtins(self.setup.findings),
            "libraries": self.libraries,
            "sources": self.sources,
            "import_paths": sorted(homes),
            **self.extra,
        }

    def record_failure(self, seed: int, reason: str) -> None:
        """For a run that could not say so itself. Its logs and checkpoint stay."""
        run = self.path(seed)
        run.mkdir(parents=True, exist_ok=True)
        if lock := files.claim(run):
            if files.readable_record(run).get("status") not in files.DONE:
                write_record(run, self.record(seed), "failed", error=reason)
            lock.close()


Batch = tuple[Arm, list[int]]


@dataclass
class Entry:
    choices: list[Choice]
    arms: dict[int, Arm]  # by seed; one and the same, unless the config depends on the seed
    folders: list[Path] = field(default_factory=list)  # where its runs may be, its own first
    notes: dict[str, Any] = field(default_factory=dict)  # kept beside the arm's runs
    reasons: list[str] = field(default_factory=list)  # why stored runs do not serve
    why_slow: list[str] = field(default_factory=list)
    stored: dict[int, Path] = field(default_factory=dict)  # the runs that were found done
    elsewhere: dict[int, Path] = field(default_factory=dict)  # finished, in another study
    damaged: list[str] = field(default_factory=list)

    @property
    def arm(self) -> Arm:
        return next(iter(self.arms.values()))

    @property
    def seeds(self) -> list[int]:
        return list(self.arms)

    def path(self, seed: int) -> Path:
        return self.stored.get(seed) or self.arm.path(seed)

    def missing(self, mend: bool = False) -> list[int]:
        """Looks in the store. `mend` also restores the event files of the runs that are done."""
        self.damaged = []
        for folder in filter(Path.exists, self.folders):
            for seed in self.arms.keys() - self.stored.keys():
                record = files.readable_record(run := folder / f"seed_{seed}")
                if record and not (
                    belongs(record, folder.name) and record["config"]["seed"] == seed
                ):
                    if mend:  # it may be the only copy of another run
                        run.rename(run.with_name(f"misplaced_{time.time_ns()}"))
                    continue
                if record.get("status") not in files.DONE:
                    continue
                if name := damage.damaged_file(run, record):
                    self.damaged.append(str(run / name))
                    continue
                self.stored[seed] = run
                if mend:
                    mend_events(run, record)
        return self.unmade

    @property
    def unmade(self) -> list[int]:
        return [seed for seed in self.arms if seed not in self.stored]

    def batches(self, seeds: list[int]) -> Iterator[Batch]:
        if self.choices[0].by_seed:
            yield from ((self.arms[seed], [seed]) for seed in seeds)
        elif seeds:
            yield self.arm, seeds
