"""Gymnasium's observations in the form that agents take: a state's index, or a flat array."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rl.core import Array, Observation, Spec
from rl.envs.finite import MAX_STATES
from rl.envs.guard import as_array, misfit
from rl.errors import InputError

MAX_FACTORS = 32
MAX_FEATURES = 8_000_000  # entries in a table of all states' features
_CATEGORIES = spaces.Discrete, spaces.MultiDiscrete


class _Leaf(NamedTuple):
    path: tuple[Any, ...]  # through Dicts and Tuples
    space: Any

    def pick(self, obs: Any) -> Any:
        return reduce(getitem, self.path, obs)


def describe(
    space: Any, n_actions: int, first_format: bool
) -> tuple[Spec, Callable[[Any], Observation]]:
    """The spec, and a function that checks and converts an observation.

    Agents stored by 0.1.0, the `first_format`, saw whole numbers in a Box as any other numbers.
    """
    leaves = list(_leaves(space, ()))
    box: Any = space if isinstance(space, spaces.Box) else spaces.flatten_space(space)
    dtype = np.uint8 if _holds_bytes(box) else np.float32
    arrays: Any = {"shape": box.shape or (1,), "dtype": dtype, "low": box.low, "high": box.high}
    categorical = all(isinstance(leaf.space, _CATEGORIES) for leaf in leaves)
    ranges = [_ranges(leaf.space) for leaf in leaves]
    sizes = tuple(size for each in ranges for _, size in each)
    if all(ranges) and math.prod(sizes) <= MAX_STATES:
        indexer = _indexer(space, leaves, ranges)
        if categorical:
            return Spec(n_actions, sizes), indexer
        if not first_format and math.prod(sizes) * math.prod(box.shape) <= MAX_FEATURES:
            return Spec(n_actions, sizes, _features(leaves, ranges, sizes), **arrays), indexer
    if not first_format:
        flat: list[Any] = [spaces.flatten_space(leaf.space) for leaf in leaves]
        widths = [each.shape[0] for each in flat]
        arrays["whole"] = np.repeat([each.dtype.kind in "biu" for each in flat], widths)
        arrays["pixels"] = np.repeat([_holds_bytes(each) for each in flat], widths)
    return Spec(n_actions, **arrays), _flattener(leaves, dtype)


def _leaves(space: Any, path: tuple[Any, ...]) -> Iterator[_Leaf]:
    """In the order that `spaces.flatten` uses."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(inner, (*path, key))
    elif type(space).is_np_flattenable is not spaces.Space.is_np_flattenable and (
        space.is_np_flattenable
    ):
        yield _Leaf(path, space)
    else:
        raise InputError(_not_numbers(space, path))


def _not_numbers(space: Any, path: tuple[Any, ...]) -> str:
    kind = "text" if np.issubdtype(space.dtype or object, np.str_) else "no fixed array of numbers"
    found = f"the observation{''.join(f'[{key!r}]' for key in path)} is {kind}"
    if type(space).__module__.startswith("minigrid."):
        return f"{found}; drop it with 'env.wrappers=[minigrid.wrappers.ImgObsWrapper]'"
    if not path:
        return f"{found} ({space}); add a wrapper that turns it into one"
    wrapper = "{_target_:gymnasium.wrappers.FilterObservation,filter_keys:[KEYS_TO_KEEP]}"
    return f"{found}; drop it with 'env.wrappers=[{wrapper}]'"


def _holds_bytes(box: Any) -> bool:
    return bool(box.dtype.kind in "biu" and box.low.min() >= 0 and box.high.max() <= 255)


def _ranges(space: Any) -> list[tuple[int, int]]:
    """The least value and the count of values of each number in it, if all are whole."""
    if isinstance(space, _CATEGORIES):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return list(zip(np.ravel(space.start).tolist(), np.ravel(counts).tolist()))
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        return []
    box: Any = spaces.flatten_space(space)
    if box.dtype.kind not in "biu" or box.shape[0] > MAX_FACTORS:
        return []
    return [(int(low), int(high) - int(low) + 1) for low, high in zip(box.low, box.high)]


def _features(leaves: list[_Leaf], ranges: list[Any], sizes: tuple[int, ...]) -> Array:
    """Each state's flattened observation, so that a network still sees which numbers are near."""
    digits, columns = iter(np.indices(sizes).reshape(len(sizes), -1, 1)), []
    for leaf, each in zip(leaves, ranges):
        for (low, size), digit in zip(each, digits):
            one_hot = isinstance(leaf.space, _CATEGORIES)
            columns.append(digit == np.arange(size) if one_hot else digit + low)
    return np.hstack(columns, dtype=np.float32)


def _indexer(space: Any, leaves: list[_Leaf], ranges: list[Any]) -> Callable[[Any], int]:
    factors = [factor for each in ranges for factor in each]

    def index(obs: Any) -> int:
        values: list[Any] = []
        state = 0
        for leaf in leaves:
            value = leaf.pick(obs)
            values += [value] if type(value) is int else np.asarray(value).ravel().tolist()
        if len(values) != len(factors):
            raise misfit(obs, space)
        for value, (low, size) in zip(values, factors):
            if not 0 <= value - low < size or value % 1:
                raise misfit(obs, space)
            state = state * size + int(value) - low
        return state

    if not isinstance(space, spaces.Discrete):
        return index
    ((first, count),) = factors
    return lambda obs: obs - first if type(obs) is int and 0 <= obs - first < count else index(obs)


def _flattener(leaves: list[_Leaf], dtype: Any) -> Callable[[Any], Array]:
    flats = [_checked_flatten(leaf.space) for leaf in leaves]
    if not leaves[0].path:
        return lambda obs: np.array(flats[0](obs), dtype)
    return lambda obs: np.concatenate(
        [flat(leaf.pick(obs)) for flat, leaf in zip(flats, leaves)], dtype=dtype, casting="unsafe"
    )


def _checked_flatten(space: Any) -> Callable[[Any], Any]:
    shape, dtype = space.shape, space.dtype
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return lambda value: as_array(value, shape, dtype, space)
    if not isinstance(space, _CATEGORIES):
        return partial(spaces.flatten, space)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec.ravel()

    def one_hot(value: Any) -> Any:
        offset = as_array(value, shape or (), np.dtype(int), space) - np.ravel(space.start)
        if offset.min() < 0 or (offset >= counts).any():
            raise misfit(value, space)
        return spaces.flatten(space, value)

    return one_hot
