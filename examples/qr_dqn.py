"""A torch agent with its own loss: QR-DQN (Dabney et al. 2018), on tdlab's replay and features."""

import copy

import numpy as np
import torch
from torch import nn

from rl.agents.encode import features_for
from rl.agents.replay import make_replay
from rl.agents.schedule import Budget, Ramp
from rl.core import Array, Clock, Count, Observation, Positive, Spec, Transition
from rl.loop import Chooser
from rl.state import restore, snapshot


class QrDqn:
    keep = ("net",)  # all that a finished run needs of state_dict

    def __init__(
        self,
        spec: Spec,
        rng: np.random.Generator,
        budget: Budget,
        lr: Positive,
        epsilon: Ramp,
        quantiles: Count,
        target_every: Count,
    ) -> None:
        self.features, self.chooser = features_for(spec), Chooser(rng)
        self.replay = make_replay(spec, rng, capacity=20_000, batch_size=32)
        self.epsilon, self.target_every = epsilon.over(budget), target_every
        self.net = nn.Sequential(
            nn.Linear(self.features.width, 64),
            nn.ReLU(),
            nn.Linear(64, spec.n_actions * quantiles),
            nn.Unflatten(1, (spec.n_actions, quantiles)),
        )
        self.target = copy.deepcopy(self.net)
        self.optimizer = torch.optim.Adam(self.net.parameters(), lr)
        self.levels = (torch.arange(quantiles)[:, None] + 0.5) / quantiles
        self.loss = 0.0

    def quantiles(self, net: nn.Module, obs: Array) -> torch.Tensor:
        return net(torch.from_numpy(self.features.encode(obs)))

    @torch.no_grad()
    def means(self, net: nn.Module, obs: Array) -> Array:
        q = self.quantiles(net, obs).mean(2).numpy()
        self.features.mask(q, obs)
        return q

    def q_values(self, obs: Observation) -> Array:
        return self.means(self.net, np.reshape(obs, (1, -1)))[0]

    def act(self, obs: Observation, clock: Clock) -> int:
        explores = self.chooser.rng.random() < self.epsilon.at(clock)
        return (self.chooser.uniform if explores else self.chooser.greedy)(self.q_values(obs))

    def learn(self, t: Transition, clock: Clock) -> None:
        self.replay.add(t)
        batch = self.replay.gather(self.replay.sample(0.0)[0])
        rows = np.arange(len(batch.action))
        with torch.no_grad():
            best = self.means(self.target, batch.next_obs).argmax(1)
            future = self.quantiles(self.target, batch.next_obs)[rows, best].numpy()
        targets = torch.from_numpy(batch.reward[:, None] + batch.discount[:, None] * future).float()
        errors = (
            targets[:, None, :] - self.quantiles(self.net, batch.obs)[rows, batch.action, :, None]
        )
        huber = nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")
        loss = (abs(self.levels - (errors < 0).float()) * huber).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.loss = loss.item()
        if (clock.step + 1) % self.target_every == 0:
            self.target.load_state_dict(self.net.state_dict())

    def scalars(self, clock: Clock) -> dict[str, float]:
        return {"train/loss": self.loss, "train/epsilon": self.epsilon.at(clock)}

    def state_dict(self) -> dict:
        return {
            name: snapshot(getattr(self, name)) for name in ("net", "target", "optimizer", "replay")
        }

    def load_state_dict(self, state: dict) -> None:
        for name, inner in state.items():
            restore(getattr(self, name), inner)
