"""Tiled SARSA(λ) on Gymnasium's MountainCar, in NumPy. Prints the seconds that a step takes."""

import time

import gymnasium
import numpy as np

STEPS, TILINGS, BINS, DECAY, RATE = 30_000, 8, 8, 0.995 * 0.9, 0.3 / 8
env = gymnasium.make("MountainCar-v0")
low, width = np.array([-1.2, -0.07]), np.array([1.8, 0.14]) / BINS
shifts = np.outer(np.arange(TILINGS), [1, 3]) % TILINGS / TILINGS
firsts, strides = np.arange(TILINGS) * (BINS + 1) ** 2, np.array([1, BINS + 1])
weights = np.zeros((TILINGS * (BINS + 1) ** 2, 3))
traces = np.zeros_like(weights)


def choose(obs: np.ndarray) -> tuple[np.ndarray, int, float]:
    tiles = firsts + ((obs - low) / width + shifts).astype(int) @ strides
    q = weights[tiles].sum(axis=0)
    return tiles, (action := int(q.argmax())), q[action]


started = time.perf_counter()
tiles, action, _ = choose(env.reset(seed=0)[0])
for _ in range(STEPS):
    obs, reward, terminated, truncated = env.step(action)[:4]
    next_tiles, next_action, next_value = choose(obs)
    error = float(reward) + 0.995 * next_value * (not terminated) - weights[tiles, action].sum()
    traces[tiles, action] = 1
    weights += RATE * error * traces
    traces *= DECAY
    tiles, action = next_tiles, next_action
    if terminated or truncated:
        traces.fill(0)
        tiles, action, _ = choose(env.reset()[0])
print((time.perf_counter() - started) / STEPS)
