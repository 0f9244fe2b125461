import gc
import os
from functools import partial

# Before numba loads: compiled reads are otherwise unchecked.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ |= {"MPLBACKEND": "agg", "SDL_VIDEODRIVER": "dummy"}
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import pytest
from hypothesis import settings

from rl.jit import ahead
from rl.jit.many import Listed

gc.set_threshold(100_000)  # as in the command; collecting is a fifth of compiling
ahead.may_start_helpers = False  # other tests keep the other cores busy
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture
def interpreted(monkeypatch):
    """Runs the loop and parts' methods as Python, which for a few steps beats compiling them."""
    monkeypatch.setattr("rl.loop.many", Listed)
    monkeypatch.setattr("rl.loop.bind", partial)
    monkeypatch.setattr("rl.loop.bind_methods", lambda part, *_, **__: part)
    monkeypatch.setattr("rl.exact.metrics.bind", partial)
    monkeypatch.setattr("rl.jit.bind_methods", lambda part, *_: part)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    """Unless a test asks for more. Starting each takes longer than most tests' runs do."""
    monkeypatch.setattr("rl.runner.sweep.cores", lambda: 1)
