"""Types and ranges. A task's or an agent's schema is its factory's signature."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from rl.agents.schedule import Ramp
from rl.agents.table import make_table
from rl.config.tree import Config, spell
from rl.core import Count, Finite, Natural, NonNegative, Positive, Probability
from rl.errors import InputError, unknown
from rl.origin import sources
from rl.signatures import signature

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
        "references": tuple[Finite, Finite] | None,
    },
}
RUN: dict[str, Any] = {
    "preset": str | None,
    "init_from": str | None,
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
    note: str | None = None
    tags: list[str | int | float] | str | None = None


def locate(target: Any) -> Any:
    try:
        return sources.load(target) if isinstance(target, str) else target
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"cannot import {target}: {type(error).__name__}: {error}") from error


@lru_cache(maxsize=256)
def parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(signature(factory).parameters)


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
    checked = config | checked  # other keys are the user's own, for interpolation
    if not checked["init_from"]:  # so that configs from before the key are the same arms
        del checked["init_from"]
    return checked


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
    node = node | {name: node.get(name) for name in COMMON[group]}
    if "references" in COMMON[group] and node["references"] is None:
        del node["references"]  # so that configs from before the key are the same arms
    return {name: convert(f"{group}.{name}", x, kinds.get(name, Any)) for name, x in node.items()}


def convert(key: str, value: Any, kind: Any) -> Any:
    if isinstance(kind, dict):
        node = convert(key, value, dict)
        for name in node.keys() - kind.keys():
            raise unknown("key", f"{key}.{name}", (f"{key}.{known}" for known in kind))
        return {name: convert(f"{key}.{name}", node.get(name), kind[name]) for name in kind}
    if names := [name for x in get_args(kind) if get_origin(x) is Literal for name in get_args(x)]:
        if value in names or (value is None and mentions(kind, type(None))):  # a built-in part
            return value
        if mentions(kind, Callable) and not (isinstance(value, dict) or "." in str(value)):
            raise InputError(
                f"{key}={spell(value)}: expected one of {', '.join(names)}, or MODULE.CLASS"
            )
    if mentions(kind, Callable) and value is not None:
        if mentions(kind, Sequence):
            return [_target(key, each) for each in convert(key, value, list)]
        return _target(key, value)
    if kind is inspect.Parameter.empty or mentions(kind, Callable):
        kind = Any
    if isinstance(kind, type) and issubclass(kind, Ramp) and isinstance(value, int | float):
        value = {"start": value, "end": value}  # a constant
    try:
        return _listed(msgspec.to_builtins(msgspec.convert(value, kind, strict=False)))
    except msgspec.ValidationError as error:
        raise _refusal(key, value, kind, error) from None


def _listed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _listed(inner) for key, inner in value.items()}
    return list(map(_listed, value)) if isinstance(value, list | tuple) else value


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
        raise InputError(
            f"{key} needs a _target_, the dotted name of a class or function. A built-in one takes "
            "no keys. Give yours an agent file, and vary its keys with +only.AGENT.KEY=…"
        )
    return node
