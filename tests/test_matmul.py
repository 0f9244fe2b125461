import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rl.jit import matmul

SIZES = st.integers(1, 20) | st.sampled_from([32, 63, 64, 65, 100, 128, 140])


@settings(max_examples=300)
@given(SIZES, SIZES, SIZES, st.booleans(), st.booleans(), st.sampled_from([0, 0.1, 0.7, 1]))
def test_matmul(rows, inner, columns, transposed, biased, share):
    """Small whole numbers, so that every sum is exact. `share` of them, and of a's lines, are 0."""
    rng = np.random.default_rng([rows, inner, columns])
    shapes = (rows, inner), (inner, columns), columns * biased
    a, b, bias = (rng.integers(-9, 10, shape).astype(np.float32) for shape in shapes)
    for shape in a.shape, (rows, 1), inner:
        a *= rng.random(shape) >= share
    out = np.full((rows + 1, columns), 7, np.float32)
    matmul.matmul(np.asfortranarray(a) if transposed else a, b, bias, np.float32(-3), out[:-1])
    expected = np.maximum(a @ b + (bias if biased else 0), -3)
    np.testing.assert_array_equal(out, np.vstack([expected, [7] * columns]))


@given(st.sampled_from([1, 8, 16, 33, 48]), st.sampled_from([8, 16, 64, 70, 272]), st.data())
def test_linear_gives_each_row_the_bits_that_it_gets_alone(rows, inner, data):
    columns, floor = data.draw(st.integers(1, 5)), data.draw(st.sampled_from([0, -np.inf]))
    rng = np.random.default_rng([rows, inner, columns])
    shapes = (rows, inner), (inner, columns), columns * data.draw(st.booleans())
    a, b, bias = (rng.standard_normal(shape, np.float32) for shape in shapes)
    a, (together, alone) = np.maximum(a, 0), np.full((2, rows + 1, columns), 7, np.float32)
    a[1:2, 3] = np.nan
    matmul.linear(a, b, bias, np.float32(floor), together[:-1], True)
    for i in range(rows):
        matmul.linear(a[i : i + 1], b, bias, np.float32(floor), alone[i : i + 1], True)
    expected = np.maximum(a @ b + (bias if len(bias) else 0), floor)
    np.testing.assert_allclose(together[:-1], expected, atol=1e-4)
    if matmul.TILED:
        np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("order", "CF")
def test_matmul_does_not_take_nan_for_a_zero(order):
    a, (b, out) = np.zeros((70, 70), np.float32, order), np.ones((2, 70, 70), np.float32)
    a[66, 3] = np.nan
    matmul.matmul(a, b, b[0, :0], np.float32(0), out)
    np.testing.assert_array_equal(out, a @ b)


@given(SIZES, st.sampled_from([5, 64, 70]), st.integers(1, 5))
def test_transposed_matmul(inner, rows, columns):
    rng = np.random.default_rng([inner, rows, columns])
    a, b = (rng.integers(-3, 4, (inner, n)).astype(np.float32) for n in (rows, columns))
    matmul.transposed_matmul(a, b, out := np.full((rows, columns), 7, np.float32))
    np.testing.assert_array_equal(out, a.T @ b)


@given(SIZES, SIZES, SIZES)
def test_matmul_transposed(rows, inner, columns):
    a, b = (np.random.default_rng(n).random((n, inner), np.float32) for n in (rows, columns))
    spare, out = np.full(b.size + 1, 7, np.float32), np.empty((rows, columns), np.float32)
    matmul.matmul_transposed(a, b, out, spare[:-1])
    np.testing.assert_allclose(out, a @ b.T, rtol=1e-5)
    assert spare[-1] == 7


@settings(max_examples=300)
@given(SIZES, SIZES, st.sampled_from("CF"))
def test_matmul_reads_nothing_past_a_matrix(rows, inner, order):
    """It ends where a forbidden page begins, so such a read would end the process."""
    end = -(-rows * inner * 4 // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + end)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    a = memory[end - rows * inner * 4 : end].view(np.float32).reshape(rows, inner, order=order)
    a[:] = np.random.default_rng([rows, inner]).integers(0, 2, a.shape)
    b, out = np.ones((inner, 16), np.float32), np.empty((rows, 16), np.float32)
    matmul.matmul(a, b, b[0, :0], np.float32(0), out)
    np.testing.assert_array_equal(out, a @ b)
