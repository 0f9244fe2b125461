"""The state of a user's task: copied for evaluation, saved in checkpoints, kept with the agent.

A task is a list of *layers*, its wrappers and the env inside them. Its state is their attributes,
which can be loaded into another build of the same task.
"""

import copy
import io
import pickle
import random
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from rl.core import Spec
from rl.origin import script

Attribute = tuple[int, str]  # a layer's index, and a name
Generator = np.random.Generator | np.random.RandomState | random.Random
_GLOBAL_GENERATORS = np.random.random.__self__, random.random.__self__  # type: ignore[attr-defined]


class State(NamedTuple):
    data: bytes
    complete: bool  # false if something was left out, such as a simulator's handle


def attributes(layers: Sequence[Any]) -> dict[Attribute, Any]:
    return {
        (i, name): value
        for i, layer in enumerate(layers)
        for name, value in getattr(layer, "__dict__", {}).items()
    }


def save(layers: Sequence[Any], leave: Collection[Attribute] = ()) -> State:
    """All that can be pickled, but for the attributes in `leave`."""
    return _save(layers, leave, lambda _: None)


def load(layers: Sequence[Any], state: State, shared: dict[Any, Any] | None = None) -> None:
    loaded = _Unpickler(state.data, dict(enumerate(layers)) | (shared or {})).load()
    for i, name in attributes(layers).keys() - loaded.keys() if state.complete else ():
        del vars(layers[i])[name]
    for (i, name), value in loaded.items():
        vars(layers[i])[name] = value


def copy_with_chance(
    layers: Sequence[Any], leave: Collection[Attribute], rng: np.random.Generator
) -> tuple[State, dict[Any, Any]]:
    """What `load` needs to make the same task, with each of its generators seeded from `rng`."""
    shared: dict[Any, Any] = {}

    def share(value: Any) -> Any:
        if isinstance(value, type) or any(value is each for each in _GLOBAL_GENERATORS):
            shared[key := ("same", id(value))] = value
        elif isinstance(value, Generator):
            shared[key := renewed(value)] = _like(value, int(rng.integers(2**32)))
        else:
            return None
        return key

    return _save(layers, leave, share), shared


def renewed(generator: Generator) -> tuple[str, int]:
    """Where `copy_with_chance` puts the generator that takes this one's place."""
    return "new", id(generator)


def differing(layers: Sequence[Any], others: Sequence[Any]) -> set[Attribute]:
    """The attributes of `layers` that `others` lack or hold otherwise. Generators don't count."""

    def skip(value: Any) -> Any:
        return "same" if isinstance(value, Generator | Spec) else None  # a Spec caches its sizes

    def pickles(these: Sequence[Any]) -> dict[Attribute, bytes | None]:
        return {key: _dump(these, value, skip) for key, value in attributes(these).items()}

    theirs = pickles(others)
    return {key for key, data in pickles(layers).items() if data and data != theirs.get(key)}


def seed_generators(layers: Sequence[Any], rng: np.random.Generator) -> None:
    """Seed what would draw on the system's entropy: spaces, and unseeded NumPy generators."""
    copies: dict[int, Any] = {}
    for layer in [layer for layer in layers if hasattr(layer, "__dict__")]:
        # What a class or a module holds would be shared with every other build.
        inherited = {k: v for cls in type(layer).__mro__[::-1] for k, v in vars(cls).items()}
        for name, value in (inherited | vars(layer)).items():
            if _is_space(value) or (isinstance(value, Generator) and name not in vars(layer)):
                vars(layer)[name] = copy.deepcopy(value, copies)

    def seed(value: Any) -> None:
        if _is_space(value) and value._np_random is None:
            value._np_random = np.random.default_rng(rng.integers(2**32))
        elif isinstance(value, np.random.BitGenerator):
            entropy = getattr(value.seed_seq, "entropy", None)
            if isinstance(entropy, int) and entropy >= 2**64:  # no seed that a person would give
                value.state = type(value)(int(rng.integers(2**32))).state

    _save(layers, (), seed)


def generator_states(layers: Sequence[Any]) -> list[bytes]:
    found: list[bytes] = []
    _save(
        layers,
        (),
        lambda x: found.append(pickle.dumps(_state(x))) if isinstance(x, Generator) else None,
    )
    return [*found, *(pickle.dumps(_state(each)) for each in _GLOBAL_GENERATORS)]


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _is_space(value: Any) -> bool:
    return hasattr(type(value), "sample") and "_np_random" in getattr(value, "__dict__", ())


def _like(generator: Generator, seed: int) -> Generator:
    if isinstance(generator, np.random.Generator):
        return np.random.Generator(type(generator.bit_generator)(seed))
    return type(generator)(seed)


def _save(layers: Sequence[Any], leave: Collection[Attribute], share: Callable[..., Any]) -> State:
    every = attributes(layers)
    kept = {key: value for key, value in every.items() if key not in leave}
    if (data := _dump(layers, kept, share)) is None:
        kept = {key: value for key, value in kept.items() if _dump(layers, value, lambda _: None)}
        data = _dump(layers, kept, share)
    assert data is not None
    transparent = all(
        hasattr(layer, "__dict__") and not getattr(type(layer), "__slots__", ()) for layer in layers
    )
    return State(data, transparent and len(kept) == len(every))


def _dump(layers: Sequence[Any], value: Any, share: Callable[[Any], Any]) -> bytes | None:
    file = io.BytesIO()
    try:
        _Pickler(file, layers, share).dump(value)
    except Exception:  # a user's objects refuse in many ways
        return None
    return file.getvalue()


def _shared(key: Any) -> Any:
    """Stands in a pickle for an object that the unpickler supplies."""
    raise NotImplementedError


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: Any, layers: Sequence[Any], share: Callable[[Any], Any]) -> None:
        super().__init__(file)
        self.indices, self.share = {id(layer): i for i, layer in enumerate(layers)}, share

    def reducer_override(self, value: Any) -> Any:
        if value is _shared:
            return NotImplemented
        key = self.indices.get(id(value))
        if key is None:
            key = self.share(value) or script.key_of(value)
        if key is not None:
            return _shared, (key,)
        if "_ezpickle_args" in getattr(value, "__dict__", ()):
            raise pickle.PicklingError("it would come back as it was first built")
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shared: dict[Any, Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.shared = shared

    def find_class(self, module: str, name: str) -> Any:
        if name == "_shared" and module.startswith("rl."):  # wherever a release keeps it
            return lambda key: self.shared[key] if key in self.shared else script.class_of(key)
        return super().find_class(module, name)
