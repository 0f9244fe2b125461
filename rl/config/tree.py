"""Nested configs as plain dicts, addressed by dotted keys. OmegaConf is too slow per run."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

Config = dict[str, Any]


def flatten(tree: Config, prefix: str = "") -> Config:
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def assign(tree: Config, key: str, value: Any) -> None:
    """Dicts merge, as in Hydra. A number given for a schedule makes it constant."""
    *parents, leaf = key.split(".")
    for name in parents:
        if not isinstance(tree.get(name), dict):
            tree[name] = {}
        tree = tree[name]
    _merge(tree, leaf, value)


def _merge(tree: Config, key: Any, value: Any) -> None:
    old = tree.get(key)
    if isinstance(old, dict) and {"start", "end"} <= old.keys() and isinstance(value, int | float):
        value = {"start": value, "end": value}
    if isinstance(old, dict) and isinstance(value, dict):
        for name, inner in value.items():
            _merge(old, name, inner)
    else:
        tree[key] = copy.deepcopy(value)


def is_within(key: str, roots: Iterable[str]) -> bool:
    """Whether a dotted key is one of these, or lies below one."""
    return f"{key}.".startswith(tuple(f"{root}." for root in roots))


def targets(node: Any) -> Iterator[Any]:
    """Every `_target_` in it."""
    if isinstance(node, dict) and "_target_" in node:
        yield node["_target_"]
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from targets(inner)


def spell(value: Any) -> str:
    """A value as it would be typed in an override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spell(inner)}" for key, inner in value.items()) + "}"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def sort_key(value: Any) -> tuple[bool, float, str]:
    """Orders values of any type: numbers by size, then the rest as they are spelled."""
    return (False, value, "") if isinstance(value, int | float) else (True, 0, spell(value))


def split_tags(text: str) -> list[str]:
    """`a,b` or `[a,b]`, each as it was typed, so that 1.10 stays 1.10."""
    return list(filter(None, (tag.strip(" '\"") for tag in text.strip("[]").split(","))))
