"""Expands a command's words, and the named sweep among them, into checked configs."""

import copy
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Generic, Protocol, TypeVar

import msgspec
import yaml

from rl.config import schema
from rl.config.compose import MAX_RUNS, Composer, Word, parse, resolve
from rl.config.precedence import Base, lay_beneath
from rl.config.tree import Config, assign, flatten
from rl.core import Natural
from rl.errors import InputError, unknown

MAX_ARMS = 100_000
SETTINGS = schema.Settings.__struct_fields__
# Mistakes for which the nearest name would mislead.
HINTS = {
    "seeds": "give several as -m seed='range(30)'",
    "agent.learning_rate": "the step size is agent.lr",
    "agent.alpha": "the step size is agent.lr",
    "agent.gamma": "the discount is env.gamma",
    "env.map": "add env=grid",
    "env.file": "add env=mdp",
    "env.id": "add env=gym",
}


class TaskDefaults(Protocol):
    def defaults(self, env: Config, steps: int | None) -> Config:
        """From a checked `env` and its least budget, to sections as in its `tuned`."""


Tasks = TypeVar("Tasks", bound=TaskDefaults)


class ArmEntry(msgspec.Struct, forbid_unknown_fields=True):
    overrides: str = ""
    tune: str = ""


class Tuning(msgspec.Struct, forbid_unknown_fields=True):
    grid: str = ""
    seed: str | int = "range(1000,1005)"
    metric: str = "mean_return"


class SweepFile(msgspec.Struct, forbid_unknown_fields=True):
    overrides: str = ""
    arms: dict[str, str | ArmEntry] = {}
    tune: Tuning = msgspec.field(default_factory=Tuning)


@dataclass
class Choice:
    """An arm as it was asked for."""

    config: Config  # checked, and without a seed
    seeds: list[int]
    values: Config  # what the overrides set, as typed
    changed: Config  # those that differ from the defaults, as checked
    fitted: list[str]  # the keys whose values follow from the task
    name: str | None = None
    order: int = 0  # the name's place in the sweep's file
    grid: dict[str, list[Any]] = field(default_factory=dict)  # what tuning picks among

    def tunes(self, key: str) -> bool:
        return any(f"{key}.".startswith(f"{tuned}.") for tuned in self.grid)


@dataclass
class Request(Generic[Tasks]):
    choices: list[Choice]
    settings: schema.Settings
    composer: Composer
    tasks: Tasks
    hydra: list[str]  # overrides of Hydra's own config: the launcher's
    tuning_seeds: list[int]
    tuning_metric: str


def expand(texts: Sequence[str], composer: Composer, tasks: Tasks) -> Request[Tasks]:
    typed = [parse(text) for text in texts]
    name, sweep = _sweep_file(typed, composer)
    shared = _words(sweep.overrides)
    hydra = [w.text for w in shared + typed if w.key.startswith(("hydra.", "hydra/"))]
    shared, typed = (
        [w for w in words if w.text not in hydra and w.key != "sweep"] for words in (shared, typed)
    )
    expansion = _Expansion(composer, tasks)
    for arm, entry in (sweep.arms or {"": ""}).items():
        entry = ArmEntry(entry) if isinstance(entry, str) else entry
        own, grid = _words(entry.overrides), _words(f"{sweep.tune.grid} {entry.tune}")
        expansion.add(arm, shared, own, grid, typed)
    # The command may leave out the agent or task that a key in the sweep's file is meant for.
    narrowed = name and any(composer.is_group(word.key) for word in typed)
    for key in [word.key for word in typed] if narrowed else expansion.used:
        if not expansion.used.get(key, True):
            raise (
                InputError(f"{key}: {HINTS[key]}")
                if key in HINTS
                else unknown("key", key, expansion.known)
            )

    settings = schema.settings(expansion.settings)
    settings.study = settings.study or name or "default"
    tuning_seeds = _seeds(parse(f"seed={sweep.tune.seed}").values)
    choices = expansion.choices
    if any(choice.grid and set(choice.seeds) & set(tuning_seeds) for choice in choices):
        raise InputError(f"seed must not overlap the tuning seeds, {sweep.tune.seed}")
    return Request(choices, settings, composer, tasks, hydra, tuning_seeds, sweep.tune.metric)


def _sweep_file(words: list[Word], composer: Composer) -> tuple[str | None, SweepFile]:
    names = next((word.values for word in reversed(words) if word.key == "sweep"), [None])
    if len(names) > 1:
        raise InputError("give one sweep at a time")
    if names[0] is None:
        return None, SweepFile()
    path = composer.find("sweep", names[0])
    try:  # as text throughout, so that an arm may be called `no` or `0.1`
        return names[0], msgspec.convert(yaml.load(path.read_bytes(), yaml.BaseLoader), SweepFile)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def _words(text: str) -> list[Word]:
    try:
        return [parse(word) for word in shlex.split(text)]
    except ValueError as error:
        raise InputError(f"in the sweep's file: {error}") from None


def _seeds(values: list[Any]) -> list[int]:
    plain = all(type(seed) is int and 0 <= seed <= 2**62 for seed in values)
    return values if plain else [schema.convert("seed", seed, Natural) for seed in values]


class _Expansion:
    def __init__(self, composer: Composer, tasks: TaskDefaults) -> None:
        self.composer, self.tasks = composer, tasks
        self.choices: list[Choice] = []
        self.settings: Config = {}
        self.runs = 0
        self.used: dict[str, bool] = {}
        self.known: set[str] = {"env", "agent", "sweep"}

    def add(
        self,
        name: str,
        shared: list[Word],
        own: list[Word],
        grid: list[Word],
        typed: list[Word],
    ) -> None:
        """Later and `only` words win. An arm keeps its name unless the command changes its keys."""
        words = [
            word
            for layer in (shared, own, grid, typed)
            for word in sorted(layer, key=lambda word: word.key.startswith("only."))
        ]
        groups = {w.key: w.values for w in words if self.composer.is_group(w.key)}
        for picked in product(*groups.values()):
            chosen = dict(zip(groups, picked))
            base = self.composer.compose(chosen)
            self.known |= flatten(base.config).keys()
            active: dict[str, Word] = {}
            for word in words:
                if word.key not in groups and (key := self._key_in(base.config, word)):
                    active.pop(key, None)
                    active[key] = word
            tuned = {k: w.values for k, w in active.items() if any(w is each for each in grid)}
            for choice in self._grid(base, active):
                intact = all(
                    (choice.values | chosen).get(w.key, w.values[0]) in w.values for w in own
                )
                if name and intact and not name.startswith("_"):
                    choice.name, choice.order = name, len(self.choices)
                choice.grid = tuned
                self.choices.append(choice)

    def _key_in(self, base: Config, word: Word) -> str | None:
        """The key that this word sets for one agent and task, if it applies to them."""
        self.used.setdefault(word.key, False)
        keys = [word.key]
        if word.key.startswith("only."):
            owner, _, rest = word.key.removeprefix("only.").partition(".")
            groups = [group for group in ("agent", "env") if base[group]["name"] == owner]
            keys = [key for group in groups for key in (f"{group}.{rest}", rest)]
            self.known |= {f"only.{owner}.{key}" for g in groups for key in flatten(base[g])}
        adds = word.adds and keys == [word.key]
        key = next((key for key in keys if _has(base, key, adds)), None)
        if key in ("env.name", "agent.name") or (key and self.composer.is_group(key)):
            raise InputError(
                f"{word.key} cannot be set this way; choose with env=, agent= or preset="
            )
        self.used[word.key] |= key is not None
        return key

    def _grid(self, composed: Base, active: dict[str, Word]) -> Iterator[Choice]:
        base = composed.config
        seeds = _seeds(active.pop("seed").values if "seed" in active else [base["seed"]])
        for key, word in active.items():
            if key.split(".")[0] in SETTINGS and len(word.values) > 1:
                raise InputError(f"{key} takes one value")
        arms = math.prod(len(word.values) for word in active.values())
        self.runs += arms * len(seeds)
        if len(self.choices) + arms > MAX_ARMS or self.runs > MAX_RUNS:
            raise InputError(f"a sweep is limited to {MAX_ARMS:,} arms and {MAX_RUNS:,} runs")
        defaults = flatten(base | base["env"]["budget"])
        for combination in product(*(word.values for word in active.values())):
            values, config = dict(zip(active, combination)), copy.deepcopy(base)
            for key, value in values.items():
                assign(config, key, value)
            fitted = self._fit(composed, config, values) if composed.auto_defaults else {}
            config = resolve(config)
            del config["seed"]
            self.settings = {key: config.pop(key) for key in SETTINGS}
            budget = config["env"].pop("budget")
            if config["steps"] is None and config["episodes"] is None:
                config.update(budget)
            config = schema.check(config)
            asked = tuple(f"{key}." for key in values)
            flat = flatten(config)
            changed = {
                key: value
                for key, value in flat.items()
                if f"{key}.".startswith(asked) and value != defaults.get(key)
            }
            follows = [key for key, value in fitted.items() if flat.get(key) == value]
            yield Choice(config, seeds, values, changed, follows)

    def _fit(self, base: Base, config: Config, values: Config) -> Config:
        env = resolve(config)["env"].copy()
        budget = env.pop("budget")
        layer = self.tasks.defaults(schema.check_group("env", env), budget["steps"])
        fitted = lay_beneath(base, config, layer, flatten(values))
        return {key.removeprefix("env.budget."): value for key, value in fitted.items()}


def _has(config: Config, key: str, adds: bool) -> bool:
    group, *path = key.split(".")
    if adds and group in schema.COMMON and path and "_target_" in config[group]:
        keys = schema.keys_of(config[group]["_target_"])
        takes_any = any(each.kind is each.VAR_KEYWORD for each in keys.values())
        return takes_any or path[0] in keys or path[0] in config[group]
    node: Any = config
    for depth, name in enumerate([group, *path]):
        if depth >= 2 and (node is None or (isinstance(node, dict) and "_target_" in node)):
            return True  # such as env.kwargs and agent.network, whose keys are the user's
        if not isinstance(node, dict) or name not in node:
            return False
        node = node[name]
    return True
