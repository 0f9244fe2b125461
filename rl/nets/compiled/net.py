"""A network and its optimizer, compiled."""

from typing import NamedTuple

import numpy as np

from rl.core import Array
from rl.jit import part, shared, shared_kernel
from rl.jit.matmul import aligned
from rl.jit.vector import Matrix, Vector, copy, f32, flat, matrix
from rl.nets.compiled.graph import Graph, Program
from rl.nets.compiled.layers import backward, forward
from rl.nets.compiled.noise import extend_gradient, perturb
from rl.nets.compiled.optimizers import Settings, optimize


@part
class CompiledNet(NamedTuple):
    weights: Array
    perturbed: Array  # with the latest noise; the very same array if no layer is noisy
    noise: Array
    rng: np.random.Generator
    program: Program
    settings: Settings
    gradient: Array
    moments: Array
    updates: Array

    def is_noisy(self) -> bool:
        return len(self.noise) > 0

    def draw_noise(self) -> None:
        if self.is_noisy():
            perturb(self.program.noisy, self.rng, self.weights, self.noise, self.perturbed)

    def predict(self, x: Array, noisy: bool) -> Array:
        return self.run(self.perturbed if noisy else self.weights, x)[0]

    def forward(self, x: Array) -> tuple[Array, Array]:
        return self.run(self.perturbed, x)

    @shared
    def run(self, weights: Array, x: Array) -> tuple[Matrix, Vector]:
        program, n = self.program, len(x)
        tape = aligned(n * program.width)
        copy(flat(x), tape)
        forward(program.layers, program.indices, weights, tape, n)
        start = n * program.layers[-1]["target"]
        return matrix(tape, start, n, program.outputs), tape

    @shared
    def backward(self, tape: Array, dy: Array) -> None:
        program, n, back = self.program, len(dy), aligned(len(tape))
        copy(flat(dy), back[n * program.layers[-1]["target"] :])
        backward(program.layers, program.indices, self.perturbed, tape, back, n, self.gradient)
        if self.is_noisy():
            extend_gradient(program.noisy, self.noise, self.gradient)

    def flat_gradient(self) -> Array:
        return self.gradient

    @shared
    def step(self, lr: float) -> None:
        self.updates[0] += 1
        optimize(self.settings, self.updates[0], lr, self.weights, self.gradient, self.moments)

    def polyak_update(self, source: CompiledNet, tau: float) -> None:
        _blend(self.weights, source.weights, tau)

    def clone(self) -> CompiledNet:
        """For a target network, which is never trained."""
        weights = _zeros(len(self.weights))
        weights[:] = self.weights
        perturbed = _zeros(len(weights)) if len(self.noise) else weights
        return self._replace(weights=weights, perturbed=perturbed, noise=self.noise.copy())


@shared_kernel
def _blend(weights: Array, source: Array, tau: float) -> None:
    for i in range(len(weights)):
        weights[i] = f32(1 - tau) * weights[i] + f32(tau) * source[i]


def _zeros(n: int) -> Array:
    # Not np.zeros, whose pages are mapped only once they are written. A vectorised loop skips an
    # unused moment with masked stores, and on such a page each costs a hundred times as much.
    padded = np.full(n + 16, 0, f32)
    return padded[-padded.ctypes.data % 64 // 4 :][:n]  # on a cache line


def make_net(
    graph: Graph, program: Program, settings: Settings, rng: np.random.Generator
) -> CompiledNet:
    """With all of its weights at 0."""
    # glibc gives freed memory back to the system, and a large batch's tapes would then be paged in
    # anew at each update, at up to three times the cost. Once it has freed one this
    # large, it keeps them.
    np.empty(30 * 2**20, np.uint8)
    n = graph.n_weights
    weights, noise, row = _zeros(n), np.zeros(graph.n_noise, f32), -(-n // 16) * 16
    state = _zeros(n), _zeros(3 * row).reshape(3, row), np.zeros(1, np.int64)
    perturbed = _zeros(n) if graph.n_noise else weights
    return CompiledNet(weights, perturbed, noise, rng, program, settings, *state)
