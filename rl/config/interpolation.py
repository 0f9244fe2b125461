"""Resolves `${...}` for each run. OmegaConf is slow, so it sees only configs that have any."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rl.config.tree import Config, flatten
from rl.errors import InputError


class Resolver:
    """One for a command, so that `${now:...}` is the same in all of its runs, as in Hydra."""

    def __init__(self) -> None:
        self.cache = OmegaConf.create()
        self.composed: Any = None  # for `${hydra:...}`

    def resolve(self, config: Config, key: str | None = None) -> Any:
        """The whole config, or the value of one of its top-level keys."""
        part = config if key is None else config.get(key)
        if not _is_open(part):
            return part
        with self._loaded(config) as loaded:
            return _plain(loaded if key is None else loaded[key])

    def seed_keys(self, config: Config) -> Config:
        """The keys whose values depend on the seed, with what was written for them."""
        written = {key: x for key, x in flatten(config).items() if _is_open(x) and key != "seed"}
        if not written:
            return {}
        reads: list[bool] = []
        spy = lambda: reads.append(True) or config["seed"]  # type: ignore[func-returns-value]  # noqa: E731
        OmegaConf.register_new_resolver("tdlab.seed", spy, replace=True)
        found = {}
        with self._loaded(config | {"seed": "${tdlab.seed:}"}) as loaded:
            for key, value in written.items():
                reads.clear()
                _plain(OmegaConf.select(loaded, key))
                if reads:
                    found[key] = value
        return found

    @contextmanager
    def _loaded(self, config: Config) -> Iterator[DictConfig]:
        hydra = HydraConfig.instance()
        before = hydra.cfg  # the caller may be a Hydra app itself
        try:
            if "${hydra:" in repr(config):
                hydra.set_config(self.composed())
            loaded = OmegaConf.create(config)
            OmegaConf.copy_cache(self.cache, loaded)
            yield loaded
            OmegaConf.copy_cache(loaded, self.cache)
        except OmegaConfBaseException as error:
            raise InputError(str(error).splitlines()[0]) from None
        finally:
            hydra.cfg = before


def _is_open(value: Any) -> bool:
    text = repr(value)
    return "${" in text or "'???'" in text


def _plain(value: Any) -> Any:
    if not OmegaConf.is_config(value):
        return value
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
