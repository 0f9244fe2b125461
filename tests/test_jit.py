import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import pytest
from support import results, tdlab

from rl.agents.tally import Tally
from rl.cores import cores
from rl.jit import bind, optional_kernel, part, shared_kernel
from rl.jit.many import many
from rl.jit.vector import matrix

GRID = np.arange(24).reshape(2, 3, 4)
LEAVES = [
    *(True, -3, 2**63, 0.1, np.float32(0.1), np.int8(-7), np.uint16(9), np.complex128(1 + 2j)),
    *(GRID, GRID.T, GRID[:, ::-2], GRID.astype(np.float32)[1], GRID > 5, np.zeros((0, 2))),
]


def test_compiled_code_reads_each_kind_of_field_as_python_does():
    def fields(held, after):
        return held.at(1).sums, after.sums

    def copies(held, after):
        return held.at(1).sums.copy(), after.sums

    for leaf in LEAVES:
        parts = [Tally(leaf), Tally(leaf)]
        read = copies if isinstance(leaf, np.ndarray) else fields
        found, last = bind(read, many(parts), Tally(7))()
        assert np.array_equal(found, leaf) and last == 7


@pytest.mark.parametrize("source", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_compiled_code_shares_a_generator_with_python(source):
    ours, theirs = (np.random.Generator(source(1)) for _ in range(2))
    draw = bind(_draws, Tally(ours))
    for _ in range(2):
        assert draw() == _draws(Tally(theirs))
        assert ours.random() == theirs.random()


def _draws(held):
    return held.sums.random(), held.sums.integers(0, 10), held.sums.standard_normal()


@optional_kernel
def _uncompilable(x) -> float:
    return x.no_such_member


def test_an_optional_kernel_is_compiled_only_when_it_is_called():
    call = bind(lambda held, calls: _uncompilable(held.sums) if calls else 1.0, Tally(2))
    assert call(False) == 1
    for _ in range(2):
        with pytest.raises(numba.TypingError, match="no_such_member"):
            call(True)


@part
class Pair(NamedTuple):
    left: Any
    right: Any

    def total(self):
        left, right = self
        print("sum", left.sums + right.sums)
        return left.sums + self[1].sums


def test_a_users_part_is_a_tuple_and_can_print(capsys):
    assert bind(Pair.total, Pair(Tally(1), Tally(2)))() == 3
    assert capsys.readouterr().out == "sum 3\n"


def test_arrays_are_freed_when_their_last_view_is():
    def view(held):
        return matrix(np.arange(10) + held.sums, 2, 2, 3)

    found = [bind(view, Tally(n))() for n in range(3)]
    assert [x.tolist() for x in found] == [
        [[n + 2, n + 3, n + 4], [n + 5, n + 6, n + 7]] for n in range(3)
    ]
    script = """
import rl
from numba.core.runtime import rtsys
kept = []
for steps in 700, 5000:
    rl.run("env=cartpole", "agent=dqn", f"steps={steps}")
    stats = rtsys.get_allocation_stats()
    kept.append(stats.alloc - stats.free)
assert 0 < kept[0] == kept[1] < 50, kept  # those that wait to be used again
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"NUMBA_NRT_STATS": "1"}, check=True
    )


@shared_kernel
def churn(seed: int) -> int:
    """Replaces arrays of all sizes at random, and counts the numbers that others overwrote."""
    np.random.seed(seed)
    held, wrong = [np.full(0, i) for i in range(8)], 0
    for _ in range(20_000):
        i = np.random.randint(8)
        for value in held[i]:
            wrong += value != seed + i
        held[i] = np.full(2 ** np.random.randint(15) - np.random.randint(2), seed + i)
    return wrong


def test_arrays_that_are_used_again_never_overlap_even_among_threads():
    @numba.njit(nogil=True)
    def unlocked(seed):
        return churn(seed)

    assert unlocked(0) == 0
    with ThreadPoolExecutor(2) as pool:
        others = pool.map(unlocked, [100, 200])
        assert [unlocked(300), *others] == [0, 0, 0]


def test_a_first_use_says_once_that_it_compiles_and_gives_the_same_results():
    command = "run -m env=cliff agent=q_learning,sarsa seed=0,1 episodes=20"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": "cache"}}
    assert tdlab(f"{command} out=first", **options).count("Compiling") == 1
    assert "Compiling" not in tdlab(f"{command} out=later", **options)
    assert list(results("first").values()) == list(results("later").values())


@pytest.mark.skipif(cores() == 1, reason="there is no other core")
def test_a_helper_compiles_what_is_handed_to_it():
    script = """
import numpy as np
from rl import jit
from rl.agents.tally import tally, Tally
from rl.jit import ahead, units
add = jit.bind(Tally.add, counts := tally())
jit.compile_ahead(add, 0.0, 0.0)
assert [helper.wait() for helper in ahead._helpers] == [0]
units.Unit._compile = None
add(2.0, 3.0)
assert counts.sums.tolist() == [1, 2, 3]
"""
    env = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not list(Path("cache/waiting").iterdir())


@pytest.mark.parametrize("option", ["cache", "nogil"])
def test_a_users_numba_function_can_call_a_shared_kernel(option):
    Path("mine.py").write_text(f"""
import numba, numpy as np
from rl.agents.deep.objective import pick
@numba.njit({option}=True)
def second(z):
    return pick(z, np.ones(1, np.int64))[0, 0]
assert second(np.array([[3], [4]], np.float32)) == 4
""")
    for _ in range(2):
        subprocess.run([sys.executable, "-c", "import mine"], check=True)
