"""Lays a task's settings for an agent beneath whatever the user wrote.

From the bottom: the agent's defaults, what follows from the task, the task's `tuned` section, the
preset, and the user's files and overrides. Hydra has merged the first and the last already, so
each layer between them sets only the keys that no higher one has.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

from rl.config.tree import Config, assign, flatten, is_within
from rl.errors import InputError, unknown

_DEFAULTS = "agent/dqn", "agent/pqn", "agent/base/table"  # which hold nothing else


class File(NamedTuple):
    """One that Hydra merged."""

    path: str  # such as agent/dqn
    content: Config
    shipped: bool


@dataclass
class Base:
    """A composed config, before the command's values."""

    config: Config
    family: str
    written: set[str] = field(default_factory=set)  # keys that outrank what follows from the task
    overlaid: set[str] = field(default_factory=set)  # those that an experiment file changes
    auto_defaults: bool = False
    overrides: list[str] = field(default_factory=list)  # of groups, as Hydra was given them
    hydra: Config = field(default_factory=dict)  # its own keys, with no interpolation resolved
    composed: Any = None  # a function that gives Hydra's own result, which is slow


def settle(
    config: Config, files: Iterable[File], preset_name: str | None, agents: Callable[[], list[str]]
) -> Base:
    env, agent = config["env"], config["agent"]
    task, name = env["name"], agent["name"]
    base = Base(config, agent.pop("family", name), auto_defaults=env.pop("auto_defaults", True))
    preset, config["preset"] = config.get("preset") or {}, preset_name
    if preset and not preset.get(task, {}).keys() & {base.family, name}:
        raise InputError(
            f"preset={preset_name} has no settings for {name} on {task}; "
            f"its tasks are {', '.join(preset)}"
        )

    by_user, by_agent, by_own_agent, own_sections = (set[str]() for _ in range(4))
    plain: Config = {}
    for path, content, shipped in files:
        group, flat = path.split("/")[0], flatten(content)
        if shipped:
            plain |= flat
            if path in _DEFAULTS or content.get("env", {}).get("auto_defaults"):
                continue
        else:
            own_sections |= {
                *(content.get("env") or {}).get("tuned", ()),
                *(content.get("preset") or {}).get(task, ()),
            }
        for key, value in flat.items():
            base.written.add(key)
            if group == "agent" and key.startswith("agent."):
                by_agent.add(key)
                by_own_agent |= set() if shipped else {key}
            elif key.split(".")[0] != group:
                by_user.add(key)
                base.overlaid |= set() if shipped or plain.get(key, value) == value else {key}
    for section in own_sections - {"all", "tabular", base.family}:
        known = ["tabular", *agents()]
        if section not in known and get_close_matches(section, known, cutoff=0.8):
            raise unknown(f"agent in {task}'s settings", section, known)
    for layer in env.pop("tuned", None) or {}, preset.get(task, {}):
        for section, key, value in _settings(base, layer, own_sections):
            # An agent's file outranks what is meant for others too, and the user's all of ours.
            above = (
                by_agent if section != name else set() if section in own_sections else by_own_agent
            )
            if not _overlaps(key, by_user | above):
                assign(config, key, value)
                base.written.add(key)
    return base


def lay_beneath(
    base: Base, config: Config, layer: Config, typed: Iterable[str]
) -> tuple[Config, Config]:
    """Set in `config` what nobody has. Gives the layer's values, and those that they replaced.

    In the layer, `...` stands for the agent's own default.
    """
    taken, before = base.written | set(typed), flatten(config)
    if any(key.startswith("env.budget") for key in taken):  # steps and episodes go together
        taken.add("env.budget")
    plain = {k: x for k, x in flatten(base.config).items() if not _overlaps(k, base.written)}
    given = {key: value for _, key, value in _settings(base, layer, ())}
    values = {
        k: plain[k] if x is ... else x for k, x in given.items() if x is not ... or k in plain
    }
    replaced = {key: before.get(key) for key in values if not _overlaps(key, taken)}
    for key in replaced:
        assign(config, key, values[key])
    return values, replaced


def _overlaps(key: str, others: Collection[str]) -> bool:
    """A part's name would replace the keys of a part that the user has written out."""
    return is_within(key, others) or any(is_within(other, [key]) for other in others)


def _settings(base: Base, layer: Config, strict: Collection[str]) -> Iterator[tuple[str, str, Any]]:
    """A layer's values for this agent, with their sections and full keys.

    The sections in `strict` must hold no key that the agent lacks.
    """
    config, agent = base.config, base.config["agent"]
    for section in dict.fromkeys(["all", base.family, agent["name"]]):
        for key, value in flatten(layer.get(section) or {}).items():
            head = key.split(".")[0]
            if head not in config and head not in agent:
                if section in strict and section != "all":
                    what = f"key in {config['env']['name']}'s settings for {section}"
                    raise unknown(what, key, agent)
                continue
            key = key if head in config else f"agent.{key}"
            node = agent.get(head) if key == f"agent.{head}" else None
            if isinstance(node, dict) and {"start", "end"} <= node.keys():  # a constant schedule
                yield from ((section, f"{key}.{end}", value) for end in ("start", "end"))
            else:
                yield section, key, value
