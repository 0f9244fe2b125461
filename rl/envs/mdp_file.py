"""A finite task from YAML text. docs/tasks.md describes the format."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from rl.core import FileText
from rl.envs.finite import Mdp, check_size, expected_depth, make_tables, time_limit
from rl.errors import InputError, unknown

MAX_OUTCOMES = 4_000_000  # aliases let a small file name any number


def mdp_file(file: FileText | None = None) -> Mdp:
    if file is None:
        raise InputError("give a file with env.file=FILE")
    try:
        # Nodes keep their lines, and leave a state called `no` or `010` as it is written.
        root = yaml.compose(file.replace("\N{NO-BREAK SPACE}", " "), yaml.CBaseLoader)
    except yaml.YAMLError as error:
        text = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(text) from None
    if root is None:
        raise InputError("the file is empty")
    top = _fields(root, required=("start", "states"))
    states = _mapping(top["states"])
    index = {name: i for i, name in enumerate(states)}
    choices = [_mapping(node) for node in states.values()]
    actions = {name: i for i, name in enumerate(dict.fromkeys(a for c in choices for a in c))}
    check_size(len(states), len(actions))

    rows: list[tuple[float, ...]] = []
    for state, choice in zip(states, choices):
        for action, node in choice.items():
            outcomes = list(_outcomes(node, index))
            total = _total(node, f"{state}, {action}", [p for _, p, _, _ in outcomes])
            rows += [
                (index[state], actions[action], to, p / total, reward, noise, not choices[to])
                for to, p, reward, noise in outcomes
            ]
            if len(rows) > MAX_OUTCOMES:
                raise _error(node, f"past the limit of {MAX_OUTCOMES:,} outcomes")
    start = np.zeros(len(states))
    for state_index, p in _distribution(top["start"], index):
        if not choices[state_index]:
            raise _error(top["start"], f"the start '{list(states)[state_index]}' has no actions")
        start[state_index] = p
    start /= _total(top["start"], "start", start.tolist())
    mdp = Mdp(make_tables(start, len(actions), rows), list(states), list(actions))
    return replace(mdp, max_steps=time_limit(len(states), expected_depth(mdp)))


def _outcomes(node: Node, index: dict[str, int]) -> Iterator[tuple[int, float, float, float]]:
    for outcome in node.value if isinstance(node, SequenceNode) else [node]:
        fields = _fields(outcome, required=("next",), optional=("p", "reward", "noise"))
        p = _number(fields["p"], least=0) if "p" in fields else 1.0
        reward = _number(fields["reward"]) if "reward" in fields else 0.0
        noise = _number(fields["noise"], least=0) if "noise" in fields else 0.0
        for to, share in _distribution(fields["next"], index):
            yield to, p * share, reward, noise


def _distribution(node: Node, index: dict[str, int]) -> Iterator[tuple[int, float]]:
    """One state's name, or names with their probabilities."""
    named = {node.value: node} if isinstance(node, ScalarNode) else _mapping(node)
    for name, value in named.items():
        if name not in index:
            raise _error(value, str(unknown("state", name, index)))
        yield index[name], 1.0 if value is node else _number(value, least=0)


def _total(node: Node, place: str, probabilities: list[float]) -> float:
    total = sum(probabilities)
    if abs(total - 1) > 1e-6:
        raise _error(node, f"the probabilities of {place} sum to {total:.7g}, not 1")
    return total


def _mapping(node: Node) -> dict[str, Node]:
    if isinstance(node, ScalarNode) and node.value in ("", "null", "~"):
        return {}
    if not isinstance(node, MappingNode):
        raise _error(node, "expected `name: value` entries")
    entries: dict[str, Node] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise _error(key, "expected a name")
        if key.value in entries:
            raise _error(key, f"'{key.value}' is given twice")
        entries[key.value] = value
    return entries


def _fields(
    node: Node, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> dict[str, Node]:
    fields: dict[str, Node] = {}
    for name, value in _mapping(node).items():
        if name.lower() not in required + optional:
            raise _error(value, str(unknown("key", name, required + optional)))
        if fields.setdefault(name.lower(), value) is not value:
            raise _error(value, f"'{name}' is given twice")
    for name in required:
        if name not in fields:
            raise _error(node, f"'{name}' is missing")
    return fields


def _number(node: Node, least: float = -1e30) -> float:
    try:
        value = float(Fraction(node.value) if "/" in node.value else node.value)
    except ValueError, TypeError, ZeroDivisionError:
        raise _error(node, "expected a number, such as 0.25 or 1/3") from None
    if not least <= value <= 1e30:
        raise _error(node, f"{node.value} is out of range")
    return value


def _error(node: Node, message: str) -> InputError:
    return InputError(f"line {node.start_mark.line + 1}: {message}")
