"""Stable-Baselines3's DQN, an update per step. Prints the seconds that a step takes."""

import sys
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN


class Maze(gymnasium.Env):
    """tdlab's default task."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        self.row = self.column = 0
        return np.array([-0.5, -0.5], np.float32), {}

    def step(self, action: int) -> tuple:
        down, right = [(-1, 0), (1, 0), (0, 1), (0, -1)][action]
        self.row, self.column = min(max(self.row + down, 0), 3), min(max(self.column + right, 0), 3)
        reward = {(1, 2): -1.0, (2, 2): 1.0}.get((self.row, self.column), 0.0)
        obs = np.array([self.column - 2, self.row - 2], np.float32) / 4
        return obs, reward, reward != 0, False, {}


gymnasium.register("Maze-v0", lambda **_: Maze(), max_episode_steps=200)
torch.set_num_threads(1)
task, (width, batch, steps, seeds) = sys.argv[1], map(int, sys.argv[2:])
for seed in range(seeds):
    model = DQN(
        "MlpPolicy",
        gymnasium.make(task),
        buffer_size=50_000,
        batch_size=batch,
        learning_starts=0,
        train_freq=1,
        target_update_interval=128,
        policy_kwargs={"net_arch": [width, width]},
        seed=seed,
    )
    started = time.perf_counter()
    model.learn(steps)
print((time.perf_counter() - started) / steps)
