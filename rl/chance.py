"""The global generators, which a user's code or torch may draw from. numba has two of its own."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import _helperlib as numba_rng


def _numba_generators() -> list[int]:
    """What `np.random` and `random` stand for in this thread's compiled code."""
    return [numba_rng.rnd_get_np_state_ptr(), numba_rng.rnd_get_py_state_ptr()]


def seed(value: int) -> None:
    random.seed(value)
    np.random.seed(value % 2**32)
    for i, generator in enumerate(_numba_generators(), 1):
        numba_rng.rnd_seed(generator, (value + i * 0x9E3779B9) % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(value % 2**63)


def get_state() -> dict[str, Any]:
    state: dict[str, Any] = {"random": random.getstate(), "numpy": np.random.get_state()}
    state["numba"] = [numba_rng.rnd_get_state(each) for each in _numba_generators()]
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            state["cuda"] = torch.cuda.get_rng_state_all()
    return state


def set_state(state: dict[str, Any]) -> None:
    random.setstate(state["random"])
    np.random.set_state(state["numpy"])
    for generator, saved in zip(_numba_generators(), state["numba"]):
        numba_rng.rnd_set_state(generator, saved)
    if torch := "torch" in state and sys.modules.get("torch"):
        torch.set_rng_state(state["torch"])
        if "cuda" in state:
            torch.cuda.set_rng_state_all(state["cuda"])


@contextmanager
def aside(value: int) -> Iterator[None]:
    """Seed them for a while, and leave them as they were."""
    before = get_state()
    seed(value)
    try:
        yield
    finally:
        set_state(before)
