"""From a composed config and one value for each override, to an arm's checked config."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from rl.config import schema, strays
from rl.config.edits import Edit, apply
from rl.config.interpolation import Resolver
from rl.config.precedence import Base, lay_beneath
from rl.config.tree import Config, assign, flatten, is_within
from rl.core import Natural

SETTINGS = schema.Settings.__struct_fields__


class Tasks(Protocol):
    """What only a built task can say."""

    def defaults(self, env: Config, steps: int | None) -> Config:
        """From a checked `env` and its least budget, to sections as in its `tuned`."""

    def implied(self, config: Config) -> Config:
        """Values for the keys of a checked config that are null until the task is known."""

    def unused(self, config: Config) -> dict[str, str]:
        """The keys that cannot change this run, each with the reason."""


@dataclass
class Choice:
    """An arm as it was asked for. If its config depends on the seed, there is one for each."""

    config: Config  # checked, and without a seed
    seeds: list[int]
    settings: Config
    values: Config  # what the overrides set, as typed
    changed: Config  # those that differ from the defaults, as checked
    fitted: list[str]  # the keys whose values follow from the task
    unfitted: Config  # what they would be otherwise, for those that nobody wrote
    by_seed: Config = field(default_factory=dict)  # the keys that depend on the seed, as written
    ignored: dict[str, str] = field(default_factory=dict)  # overrides left out, and why
    dead: dict[str, str] = field(default_factory=dict)  # the same, for the keys of a file
    entry: str = ""  # in the sweep's file
    name: str | None = None  # the same, unless the command changed the arm
    order: int = 0  # the name's place in the sweep's file
    grid: dict[str, list[Any]] = field(default_factory=dict)  # what tuning picks among

    def tunes(self, key: str) -> bool:
        return is_within(key, self.grid)


class Chooser:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks, self.resolver = tasks, Resolver()

    def choices(self, base: Base, edits: Sequence[Edit], seeds: list[Any]) -> Iterator[Choice]:
        self.resolver.composed, config = base.composed, copy.deepcopy(base.config)
        for edit in edits:
            apply(config, edit)
        strays.refuse(config)
        seeds = self.seeds(config, seeds or [config.get("seed", 0)])
        values = {edit.key: edit.value for edit in edits}
        by_seed = self.resolver.seed_keys(self._budgeted(config | {"seed": seeds[0]}))
        for some in [[seed] for seed in seeds] if by_seed else [seeds]:
            choice = self._choice(base, config, values, some)
            unused = self.tasks.unused(choice.config) if choice.changed or base.overlaid else {}
            # A key applies only to the arms that it can change, so that equal arms run once.
            if ignored := _reasons(choice.changed, unused):
                plainer = self._choice(base, _reverted(config, base, list(ignored)), values, some)
                before, after = flatten(choice.config), flatten(plainer.config)
                # An interpolation may have given the key a use.
                if all(is_within(key, unused) for key in before if before[key] != after.get(key)):
                    choice, plainer.ignored = plainer, ignored
            if dead := _reasons(base.overlaid - values.keys(), unused):
                # The command may well switch off what the file has settings for.
                untyped = self._choice(base, config | {"agent": base.config["agent"]}, {}, some)
                choice.dead = _reasons(dead, self.tasks.unused(untyped.config))
            choice.by_seed = {key: x for key, x in by_seed.items() if not is_within(key, SETTINGS)}
            yield choice

    def seeds(self, config: Config, values: list[Any]) -> list[int]:
        if all(type(seed) is int and 0 <= seed <= 2**62 for seed in values):
            return values
        resolved = (self.resolver.resolve(config | {"seed": seed}, "seed") for seed in values)
        return [schema.convert("seed", seed, Natural) for seed in resolved]

    def _choice(self, base: Base, edited: Config, values: Config, seeds: list[int]) -> Choice:
        config = edited | {"seed": seeds[0]}
        fitted: Config = {}
        unfitted: Config = {}
        if base.auto_defaults:
            config = copy.deepcopy(config)
            env = dict(self.resolver.resolve(self._budgeted(config), "env"))
            least = (env.pop("budget", None) or {}).get("steps")
            layer = self.tasks.defaults(schema.check_group("env", env), least)
            fitted, unfitted = lay_beneath(base, config, layer, flatten(values))
        config = dict(self.resolver.resolve(self._budgeted(config)))
        config["env"] = {key: value for key, value in config["env"].items() if key != "budget"}
        del config["seed"]
        settings = {key: config.pop(key) for key in SETTINGS if key in config}
        config = schema.check(config)
        for key, value in self.tasks.implied(config).items():
            assign(config, key, value)
            fitted[key] = value

        flat, defaults = flatten(config), flatten(self._budgeted(base.config, resolving=False))
        fitted = {key.removeprefix("env.budget."): value for key, value in fitted.items()}
        asked = [key.partition("[")[0] for key in values]
        changed = {
            key: value
            for key, value in flat.items()
            if value != fitted.get(key, defaults.get(key))
            and (is_within(key, asked) or any(is_within(each, [key]) for each in asked))
        }
        follows = [key for key, value in fitted.items() if flat.get(key) == value]
        return Choice(config, seeds, settings, values, changed, follows, unfitted)

    def _budgeted(self, config: Config, resolving: bool = True) -> Config:
        """With the task's budget unless one is given, so that `${steps}` has a value."""
        given = (
            self.resolver.resolve(config, key) if resolving else config.get(key)
            for key in ("steps", "episodes")
        )
        if any(value is not None for value in given):
            return config
        return config | (config["env"].get("budget") or {})


def _reasons(keys: Iterable[str], unused: dict[str, str]) -> dict[str, str]:
    return {key: why for key in keys for root, why in unused.items() if is_within(key, [root])}


def _reverted(config: Config, base: Base, keys: list[str]) -> Config:
    config, defaults = copy.deepcopy(config), flatten(base.config)
    for key in keys:
        if root := next((each for each in defaults if is_within(key, [each])), None):
            assign(config, root, defaults[root])
        else:
            apply(config, Edit(key, None, deletes=True))
    return config
