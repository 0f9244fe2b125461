"""Turns a checked config's values into a factory's arguments."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from rl.config.schema import locate
from rl.config.tree import Config, targets
from rl.signatures import signature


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
    wanted = signature(locate(node["_target_"])).parameters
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
    options = {name: x for name, x in node.items() if not re.fullmatch("_.+_", name)}
    vars(call).update(__signature__=left, func=locate(node["_target_"]), keywords=options)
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
