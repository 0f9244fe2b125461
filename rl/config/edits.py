"""Applies overrides to a plain config, with the result that Hydra would give."""

import re
from typing import Any, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rl.config import schema
from rl.config.tree import Config, assign, spell
from rl.errors import InputError


class Edit(NamedTuple):
    key: str
    value: Any
    deletes: bool = False


def apply(config: Config, edit: Edit) -> None:
    *parents, leaf = edit.key.split(".")
    node: Any = config
    for name in parents:
        node = node.get(name) if isinstance(node, dict) else node
    if len(parents) == 2 and isinstance(node, str) and "." in node and not _is_link(node):
        assign(config, ".".join(parents), {"_target_": node})  # which a dotted name stands for
    old = node.get(leaf) if isinstance(node, dict) else None
    merges = _is_link(old) and isinstance(edit.value, dict | list)
    if isinstance(node, list) or _is_link(node) or merges or "[" in edit.key or edit.deletes:
        _apply_slowly(config, edit)
    else:
        assign(config, edit.key, edit.value)


def _is_link(node: Any) -> bool:
    return isinstance(node, str) and "${" in node


def _apply_slowly(config: Config, edit: Edit) -> None:
    """For lists' items, and for nodes that are interpolations."""
    loaded = OmegaConf.create(config)
    try:
        if not edit.deletes:
            OmegaConf.update(loaded, edit.key, edit.value, merge=True)
        elif edit.value not in (None, old := OmegaConf.select(loaded, edit.key)):
            raise InputError(f"cannot delete {edit.key}={spell(edit.value)}: it is {spell(old)}")
        else:
            parent, _, leaf = edit.key.rpartition(".")
            node = OmegaConf.select(loaded, parent) if parent else loaded
            del node[int(leaf) if OmegaConf.is_list(node) else leaf]
    except (OmegaConfBaseException, IndexError, TypeError) as error:
        raise InputError(f"{edit.key}: {str(error).splitlines()[0]}") from None
    config.clear()
    config.update(OmegaConf.to_container(loaded))  # type: ignore[arg-type]


def has(config: Config, key: str, adds: bool) -> bool:
    """Whether an override of this key applies to this agent and task."""
    group, *path = re.split(r"[.\[]", key)
    if adds and group in schema.COMMON and path and "_target_" in config[group]:
        keys = schema.keys_of(config[group]["_target_"])
        takes_any = any(each.kind is each.VAR_KEYWORD for each in keys.values())
        return takes_any or path[0] in keys or path[0] in config[group]
    if adds and group != "only":
        return True
    node: Any = config
    for depth, name in enumerate([group, *path]):
        if isinstance(node, list) or _is_link(node):
            return True
        if depth >= 2 and (
            node is None or isinstance(node, str) or (isinstance(node, dict) and "_target_" in node)
        ):
            return True  # such as env.kwargs and agent.network, whose keys are the user's
        if not isinstance(node, dict) or name not in node:
            return (group, *path[:1]) == ("env", "kwargs") and depth == 2
        node = node[name]
    return True
