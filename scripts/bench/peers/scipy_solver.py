"""Sparse value iteration on an open square maze. Prints the seconds."""

import sys
import time

import numpy as np
from scipy import sparse

started, side = time.perf_counter(), int(sys.argv[1])
n = side * side
row, column = np.divmod(np.arange(n), side)
moves = [(-1, 0), (1, 0), (0, 1), (0, -1)]
to = np.concatenate(
    [(row + r).clip(0, side - 1) * side + (column + c).clip(0, side - 1) for r, c in moves]
)
goes_on = to != n - 1
steps = sparse.csr_matrix((0.9 * goes_on, (np.arange(4 * n), to)), (4 * n, n))
v, before = np.zeros(n), np.ones(n)
while not np.array_equal(v, before):
    v, before = (~goes_on + steps @ v).reshape(4, n).max(axis=0), v
print(time.perf_counter() - started)
