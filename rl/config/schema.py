"""Types and ranges. A task's or an agent's schema is its factory's signature."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from rl import sources
from rl.agents.table import make_table
from rl.config.tree import Config, spell, targets
from rl.core import Count, Finite, Natural, NonNegative, Positive, Probability
from rl.errors import InputError, unknown

# By the harness, to factories that ask.
SUPPLIED = {"spec", "rng", "budget", "device", "table", "registration", "first_format"}
# Keys that the harness reads, whatever the factory takes.
COMMON: dict[str, dict[str, Any]] = {
    "agent": {"name": str, "_target_": str},
    "env": {
        "name": str,
        "_target_": str,
        "gamma": Probability,
        "max_steps": Annotated[int, Meta(ge=1, le=10**9)] | None,
        "threshold": Finite | None,
    },
}
RUN: dict[str, Any] = {
    "preset": str | None,
    "steps": Count | None,
    "episodes": Count | None,
    "time_limit": bool,
    "device": str,
    "eval": {"every": Count | None, "episodes": Count},
    "log": {"every": Count | None},
}


class Show(Struct, forbid_unknown_fields=True):
    fps: Positive
    first: Natural
    last: Natural
    every: Count | None


class Settings(Struct, forbid_unknown_fields=True):
    """How and where a command runs. None of this changes a result."""

    out: Annotated[str, Meta(min_length=1)]
    study: str | None
    workers: Annotated[int, Meta(ge=1, le=4096)] | None
    checkpoint_seconds: NonNegative
    job_minutes: Positive
    render: bool
    show: Show


def locate(target: Any) -> Any:
    try:
        return sources.load(target) if isinstance(target, str) else target
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"cannot import {target}: {type(error).__name__}: {error}") from error


@lru_cache(maxsize=256)
def parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(factory, eval_str=True).parameters)


def keys_of(target: str) -> dict[str, inspect.Parameter]:
    own = parameters(locate(target))
    every = parameters(make_table) | own if "table" in own else own
    return {name: each for name, each in every.items() if name not in SUPPLIED}


def mentions(kind: Any, wanted: Any) -> bool:
    same = kind is wanted or get_origin(kind) is wanted
    return same or any(mentions(inner, wanted) for inner in get_args(kind))


def check(config: Config) -> Config:
    """The config with each value in its declared type, so that equal configs are equal."""
    checked = {name: convert(name, config.get(name), kind) for name, kind in RUN.items()}
    for group in COMMON:
        checked[group] = check_group(group, config[group])
    if checked["steps"] is None and checked["episodes"] is None:
        raise InputError("give a budget: steps=N or episodes=N")
    return config | checked  # other keys are the user's own, for interpolation


def check_group(group: str, node: Config) -> Config:
    if "_target_" not in node:
        raise InputError(f"the config of {group}={node['name']} has no _target_")
    keys = keys_of(node["_target_"])
    kinds = {name: each.annotation for name, each in keys.items()} | COMMON[group]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in keys.values())
    for name in node:
        if name not in kinds and not takes_any:
            raise unknown("key", f"{group}.{name}", (f"{group}.{known}" for known in kinds))
    for name, each in keys.items():
        if name not in node and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            raise InputError(f"{node['_target_']} needs the key {group}.{name}")
    return {name: convert(f"{group}.{name}", x, kinds.get(name, Any)) for name, x in node.items()}


def convert(key: str, value: Any, kind: Any) -> Any:
    if isinstance(kind, dict):
        node = convert(key, value, dict)
        for name in node.keys() - kind.keys():
            raise unknown("key", f"{key}.{name}", (f"{key}.{known}" for known in kind))
        return {name: convert(f"{key}.{name}", node.get(name), kind[name]) for name in kind}
    if mentions(kind, Callable) and value is not None:
        if mentions(kind, Sequence):
            return [_target(key, each) for each in convert(key, value, list)]
        return _target(key, value)
    if kind is inspect.Parameter.empty or mentions(kind, Callable):
        kind = Any
    try:
        return msgspec.json.decode(msgspec.json.encode(msgspec.convert(value, kind, strict=False)))
    except msgspec.ValidationError as error:
        raise _refusal(key, value, kind, error) from None


def _refusal(key: str, value: Any, kind: Any, error: Exception) -> InputError:
    cause, _, place = str(error).replace("`", "").partition(" - at $")
    for name in re.findall(r"\.(\w+)", place):
        key, value = f"{key}.{name}", value[name]
    if cause.startswith("Invalid enum") and all(isinstance(x, str) for x in get_args(kind)):
        cause = f"expected one of {', '.join(get_args(kind))}"
    return InputError(f"{key.lstrip('.')}={spell(value)}: {cause[0].lower()}{cause[1:]}")


def settings(values: Config) -> Settings:
    return msgspec.convert(convert("", values, Settings), Settings)


def _target(key: str, value: Any) -> Config:
    node = {"_target_": value} if isinstance(value, str) else value
    if not isinstance(node, dict) or not isinstance(node.get("_target_"), str):
        raise InputError(f"{key} needs a _target_, the dotted name of a class or function")
    return node


def argument(value: Any, kind: Any) -> Any:
    """A checked value as its factory takes it. A node with a `_target_` arrives uncalled."""
    if isinstance(value, dict) and "_target_" in value:
        return _uncalled(value)
    if isinstance(value, list):
        return [argument(each, None) for each in value]
    if isinstance(kind, type) and issubclass(kind, Struct):
        return msgspec.convert(value, kind)
    return value


def _uncalled(node: Config) -> Callable[..., Any]:
    wanted = inspect.signature(locate(node["_target_"])).parameters
    # A config has only lists, and some classes insist on their tuples.
    tuples = [
        name
        for name, value in node.items()
        if isinstance(value, list)
        and name in wanted
        and "tuple" in (kind := str(wanted[name].annotation).lower())
        and "list" not in kind
    ]

    def call(*args: Any, **sizes: Any) -> Any:
        make = _partial(node)  # builds nested targets, so that each call gets layers of its own
        return make(*args, **{name: tuple(make.keywords[name]) for name in tuples}, **sizes)

    left = inspect.Signature([each for name, each in wanted.items() if name not in node])
    call.__signature__ = left  # type: ignore[attr-defined]
    return call


def _partial(node: Config) -> Any:
    """Hydra finds targets by name, so those of the user's script are called here."""
    from hydra.utils import instantiate

    if all(isinstance(target, str) for target in targets(node)):
        return instantiate(node, _partial_=True, _convert_="all")
    target = node["_target_"]
    head = _partial({"_target_": target}) if isinstance(target, str) else target
    keywords = {name: _built(x) for name, x in node.items() if not re.fullmatch("_.+_", name)}
    return partial(head, *_built(node.get("_args_", [])), **keywords)


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_built, value))
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {name: _built(inner) for name, inner in value.items()}
    return _partial(value) if value.get("_partial_") else _partial(value)()
