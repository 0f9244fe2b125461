"""The Hydra side: the search path, and composing config groups."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Glob
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rl.config import hydra_keys, remembered
from rl.config.precedence import Base, File, settle
from rl.config.tree import Config
from rl.config.words import Word
from rl.errors import InputError, unknown
from rl.origin import sources

PRIMARY = "config"
_OURS = "env", "agent", "preset"  # the groups in the primary config's defaults list
_BAD_CONFIG = HydraException, yaml.YAMLError, OmegaConfBaseException, ValueError, OSError


class Pick(NamedTuple):
    """One option of a config group, or a list of them."""

    prefix: str
    group: str  # with its @package, if any
    option: Any

    def spelled(self, prefix: str | None = None) -> str:
        if self.option is None:
            return f"~{self.group}"
        value = self.option if isinstance(self.option, list) else str(self.option)
        return f"{self.prefix if prefix is None else prefix}{self.group}={value!r}"


class _Loader(ConfigLoaderImpl):
    """Notes each file that it merges, since the result does not say who wrote which key."""

    def __init__(self, search: Any) -> None:
        super().__init__(search)
        self.merged: list[File] = []

    def _load_single_config(self, default: Any, repo: Any) -> Any:
        loaded = super()._load_single_config(default, repo)
        if not default.config_path.startswith("hydra/"):
            content: Any = OmegaConf.to_container(loaded.config)
            self.merged.append(File(default.config_path, content, loaded.provider == "main"))
        return loaded


class Composer:
    def __init__(self, config_dirs: Sequence[str | Path] = (), name: str | None = None) -> None:
        own = [Path(each).resolve() for each in config_dirs]
        self.dirs = [*own, sources.shipped("conf")]  # the first one wins
        self.name = name or PRIMARY
        version.setbase(None)
        setup_globals()
        JobRuntime().set("name", "tdlab")
        search = create_config_search_path(str(self.dirs[-1]))
        for folder in own:
            if not folder.is_dir():
                raise InputError(f"--config-dir {folder} is not a folder")
            if folder != self.dirs[-1].resolve():
                search.prepend("user", f"file://{folder}", SearchPathQuery(provider="main"))
        self.loader = _Loader(search)
        self.hydra_words: list[str] = []
        self._composed: dict[str, Base] = {}
        self._options: dict[str, list[str]] = {}
        sources.search(sources.homes(own))

    @cached_property
    def repository(self) -> Any:
        """With the folders that `hydra.searchpath` adds."""
        primary = next((x for d in self.dirs if (x := d / f"{self.name}.yaml").is_file()), None)
        if primary and b"hydra" not in primary.read_bytes() and not self.hydra_words:
            return self.loader.repository  # it adds none, and asking takes longer than a short run
        try:
            create = self.loader._parse_overrides_and_create_caching_repo
            return create(self.name, self.hydra_words)[1]
        except _BAD_CONFIG as error:
            raise _refusal(error) from None

    def options(self, group: str) -> list[str]:
        if (group := group.partition("@")[0]) not in self._options:
            self._options[group] = self.repository.get_group_options(group, ObjectType.CONFIG)
        return self._options[group]

    def is_group(self, key: str) -> bool:
        return "." not in key.partition("@")[0] and bool(self.options(key))

    def picks(self, word: Word) -> list[Pick]:
        glob = word.values[0]
        options = glob.filter(self.options(word.key)) if isinstance(glob, Glob) else word.values
        if not options:
            raise InputError(f"{word.text} matches none of {', '.join(self.options(word.key))}")
        return [Pick(word.prefix, word.key, option) for option in options]

    def find(self, group: str, name: Any) -> Path:
        self._check_option(group, name)
        return next(p for folder in self.dirs if (p := folder / group / f"{name}.yaml").exists())

    def _check_option(self, group: str, name: Any) -> None:
        group = group.partition("@")[0]
        if not self.repository.config_exists(f"{group}/{name}"):
            error = unknown(group, str(name), self.options(group))
            raise error if self.dirs[1:] else InputError(f"{error} (your own need --config-dir)")

    def load(self, overrides: Sequence[str]) -> DictConfig:
        self.loader.merged.clear()
        try:
            words = [*overrides, *self.hydra_words]
            return self.loader.load_configuration(self.name, words, RunMode.RUN)
        except RecursionError:
            raise InputError(
                "a defaults list includes its own file; a file with a built-in's name replaces "
                "that one, so give yours another name"
            ) from None
        except _BAD_CONFIG as error:
            raise _refusal(error) from None

    def compose(self, picks: Sequence[Pick]) -> Base:
        """The config for these options, tuned settings and preset included. Shared."""
        if (key := repr(picks)) not in self._composed:
            for pick in picks:
                for name in pick.option if isinstance(pick.option, list) else [pick.option]:
                    if name is not None or pick.group in ("env", "agent"):
                        self._check_option(pick.group, name)
            request = repr((self.name, picks, self.hydra_words))
            if not (composed := remembered.recall(request, self.dirs)):
                overrides, loaded = self._load_picks(picks)
                config: Any = OmegaConf.to_container(loaded)
                composed = remembered.Composed(overrides, config, list(self.loader.merged))
                if not self.hydra_words:
                    remembered.remember(request, self.dirs, composed)
            self._composed[key] = self._settle(*composed)
        return self._composed[key]

    def _load_picks(self, picks: Sequence[Pick]) -> tuple[list[str], DictConfig]:
        overrides = [pick.spelled() for pick in picks]
        try:
            return overrides, self.load(overrides)
        except InputError as error:  # a + may be left out, or be one too many
            lenient = [
                pick.spelled("" if pick.group in _OURS else "+")
                for pick in picks
                if pick.option is not None
            ]
            try:
                return lenient, self.load(lenient)
            except InputError:
                raise error from None

    def _settle(self, overrides: list[str], config: Config, files: list[File]) -> Base:
        hydra = config.pop("hydra")
        hydra_keys.check_files(files, chosen := hydra["runtime"]["choices"])
        for group in "env", "agent":
            if not isinstance(config.get(group), dict):
                raise InputError(f"{self.name}.yaml has no {group}; start its defaults with config")
            config[group]["name"] = chosen.get(group) or config[group].get("name", group)
        _fill(config, _plain_defaults())
        base = settle(config, files, chosen.get("preset"), partial(self.options, "agent"))
        base.overrides, base.hydra = overrides, hydra
        base.composed = cache(partial(self.load, overrides))
        return base


@cache
def _plain_defaults() -> Config:
    config = yaml.safe_load((sources.shipped("conf") / f"{PRIMARY}.yaml").read_bytes())
    return {key: value for key, value in config.items() if key != "defaults"}


def _fill(config: Config, defaults: Config) -> None:
    """A primary config of the user's own need not repeat every key."""
    for key, value in defaults.items():
        if isinstance(value, dict) and isinstance(config.setdefault(key, {}), dict):
            _fill(config[key], value)
        else:
            config.setdefault(key, value)


def _refusal(error: Exception) -> InputError:
    lines = str(error).strip() or str(error.__cause__)
    return InputError(" ".join(lines.split("\n\n")[0].split()))
