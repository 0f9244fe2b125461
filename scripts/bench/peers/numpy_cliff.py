"""Q-learning on Gymnasium's cliff in NumPy, 3 seeds of 500 episodes. Prints the seconds."""

import time

import gymnasium
import numpy as np

started = time.perf_counter()
for seed in range(3):
    env, rng = gymnasium.make("CliffWalking-v1"), np.random.default_rng(seed)
    q = np.zeros((48, 4))
    for _ in range(500):
        state, done = env.reset()[0], False
        while not done:
            ties = np.flatnonzero(q[state] == q[state].max())
            action = rng.integers(4) if rng.random() < 0.1 else ties[rng.integers(len(ties))]
            after, reward, done = env.step(action)[:3]
            q[state, action] += 0.5 * (float(reward) + q[after].max() - q[state, action])
            state = after
print(time.perf_counter() - started)
