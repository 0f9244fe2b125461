import os

# Before numba loads: compiled reads are otherwise unchecked.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ |= {"MPLBACKEND": "agg", "SDL_VIDEODRIVER": "dummy"}
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import pytest
from hypothesis import settings

import rl  # noqa: F401  First, so that the tests' own modules count as imported after it.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
