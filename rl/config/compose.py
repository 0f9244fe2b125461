"""The Hydra side: its override grammar, and composing config groups."""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rl.config.precedence import Base, settle
from rl.config.tree import Config
from rl.errors import InputError, unknown
from rl.sources import shipped

MAX_RUNS = 1_000_000
TEXT_KEYS = {"out", "study", "env.map", "env.file"}


class Word(NamedTuple):
    """One override."""

    key: str
    values: list[Any]
    adds: bool  # written with a +
    text: str


def parse(text: str) -> Word:
    key, equals, raw = text.partition("=")
    if not equals or key.startswith("~"):
        raise InputError(f"cannot read '{text}': write key=value, or key=null to unset a key")
    try:
        override = OverridesParser.create().parse_overrides([text])[0]
    except HydraException:
        if key in TEXT_KEYS:  # a path may hold characters that the grammar lacks
            return Word(key, [raw], False, text)
        raise InputError(
            f"cannot read '{text}'; write a sweep as a,b or 'range(30)', a list as '[1,2]', "
            """and text as '"text"'"""
        ) from None
    if not override.is_sweep_override():
        values = [override.value()]
        if key in TEXT_KEYS and not isinstance(values[0], str | None):
            values = [raw]
    elif override.is_choice_sweep() or override.is_range_sweep():
        values = list(islice(override.sweep_iterator(Override._convert_value), MAX_RUNS + 1))
    else:
        raise InputError(f"'{text}': a sweep is a list of values or a range")
    if not 0 < len(values) <= MAX_RUNS:
        raise InputError(f"'{text}' must give between 1 and {MAX_RUNS:,} values")
    return Word(key.lstrip("+"), values, key.startswith("+"), text)


class _Loader(ConfigLoaderImpl):
    """Notes each file that it merges, since the result does not say who wrote which key."""

    def __init__(self, search: Any) -> None:
        super().__init__(search)
        self.merged: list[tuple[str, Config]] = []

    def _load_single_config(self, default: Any, repo: Any) -> Any:
        loaded = super()._load_single_config(default, repo)
        if not default.config_path.startswith("hydra/"):
            self.merged.append((default.config_path, OmegaConf.to_container(loaded.config)))  # type: ignore[arg-type]
        return loaded


class Composer:
    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        self.dirs = [shipped("conf"), *(Path(each).resolve() for each in config_dirs)]
        version.setbase(None)
        setup_globals()
        JobRuntime().set("name", "tdlab")
        search = create_config_search_path(str(self.dirs[0]))
        for folder in self.dirs[1:]:
            self._check(folder)
            search.prepend("user", f"file://{folder}", SearchPathQuery(provider="schema"))
        self.loader = _Loader(search)
        self._composed: dict[tuple[str, ...], Base] = {}
        # The user's modules live beside their configs, or where the command is typed.
        homes = [Path.cwd(), *(home for own in self.dirs[1:] for home in (own, own.parent))]
        sys.path += [str(home) for home in homes if str(home) not in sys.path]

    def _check(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"--config-dir {folder} is not a folder")
        for path in folder.glob("*/*.yaml") if folder != self.dirs[0] else ():
            if (self.dirs[0] / path.relative_to(folder)).exists():  # Hydra would ignore it
                raise InputError(f"{path} has the name of a built-in config; rename it")

    def options(self, group: str) -> list[str]:
        return sorted({p.stem for folder in self.dirs for p in (folder / group).glob("*.yaml")})

    def is_group(self, key: str) -> bool:
        return "." not in key and bool(self.options(key))

    def find(self, group: str, name: Any) -> Path:
        if name not in self.options(group):
            error = unknown(group, str(name), self.options(group))
            raise error if self.dirs[1:] else InputError(f"{error} (your own need --config-dir)")
        return next(p for folder in self.dirs if (p := folder / group / f"{name}.yaml").exists())

    def load(self, overrides: Sequence[str]) -> DictConfig:
        try:
            return self.loader.load_configuration("config", list(overrides), RunMode.RUN)
        except (HydraException, yaml.YAMLError) as error:
            lines = str(error).strip() or str(error.__cause__)
            raise InputError(" ".join(lines.split("\n\n")[0].split())) from None

    def compose(self, choices: dict[str, Any]) -> Base:
        """The defaults for these groups' options, tuned settings and preset included. Shared."""
        for group, name in choices.items():
            if name is not None or group in ("env", "agent"):
                self.find(group, name)
        overrides = tuple(
            f"{'' if group in ('env', 'agent', 'preset') else '+'}{group}='{name}'"
            for group, name in choices.items()
            if name is not None
        )
        if overrides not in self._composed:
            self.loader.merged.clear()
            config: Any = OmegaConf.to_container(self.load(overrides))
            chosen = config.pop("hydra")["runtime"]["choices"]
            config["env"]["name"], config["agent"]["name"] = chosen["env"], chosen["agent"]
            self._composed[overrides] = settle(config, self.loader.merged, chosen.get("preset"))
        return self._composed[overrides]


def resolve(config: Config) -> Config:
    if "${" not in repr(config):
        return config
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(str(error).splitlines()[0]) from None
    return resolved
