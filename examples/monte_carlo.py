"""A plain Python agent: every-visit Monte Carlo control."""

import numpy as np

from rl.core import Array, Clock, Probability, Spec, Transition


class MonteCarlo:
    def __init__(
        self, spec: Spec, rng: np.random.Generator, lr: Probability, epsilon: Probability
    ) -> None:
        if not spec.n_states:
            raise ValueError("it needs discrete states")
        self.rng, self.gamma, self.lr, self.epsilon = rng, spec.gamma, lr, epsilon
        self.q = np.zeros((spec.n_states, spec.n_actions))
        if spec.legal is not None:
            self.q[~spec.legal] = -np.inf
        self.episode: list[tuple[int, int, float]] = []

    def q_values(self, obs: int) -> Array:
        return self.q[obs]

    def act(self, obs: int, clock: Clock) -> int:
        values = self.q[obs]
        explores = self.rng.random() < self.epsilon
        return self.rng.choice(
            np.flatnonzero(values > -np.inf if explores else values == values.max())
        )

    def learn(self, t: Transition, clock: Clock) -> None:
        self.episode.append((t.obs, t.action, t.reward))
        if t.terminated or t.truncated:
            earned = 0.0 if t.terminated else self.q[t.next_obs].max()
            while self.episode:
                state, action, reward = self.episode.pop()
                earned = reward + self.gamma * earned
                self.q[state, action] += self.lr * (earned - self.q[state, action])

    def state_dict(self) -> dict:
        return {"q": self.q, "episode": self.episode}

    def load_state_dict(self, state: dict) -> None:
        self.q, self.episode = state["q"], state["episode"]
