"""A task whose mask is drawn anew at each step, and a wrapper that ends lives."""

import gymnasium
import numpy as np


class Cards(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal()

    def deal(self):
        return 0, {"action_mask": np.eye(4, dtype=np.int8)[self.np_random.integers(4)]}

    def step(self, action):
        obs, info = self.deal()
        return obs, 1.0, False, False, info


class Life(gymnasium.Wrapper):
    steps = 0

    def reset(self, **options):
        return self.env.unwrapped.deal() if self.steps % 9 else self.env.reset(**options)

    def step(self, action):
        self.steps += 1
        obs, reward, _, truncated, info = self.env.step(action)
        return obs, reward, self.steps % 3 == 0, truncated, info


gymnasium.register("Cards-v0", "cards:Cards", max_episode_steps=9)
