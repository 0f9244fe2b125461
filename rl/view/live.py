"""An agent in the terminal, step by step."""

import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from rich import live
from rich.columns import Columns
from rich.console import Group
from rich.text import Text

from rl.config.schema import Show
from rl.core import Agent, Env, Observation
from rl.envs.task import Task
from rl.loop import EPISODES, Track
from rl.view import text

MAX_TABULATED = 2500  # states


class Watched:
    """An env that tells `see` of each observation. It draws no random numbers."""

    def __init__(self, env: Env, see: Callable[[Observation, int, float], None]) -> None:
        self.env, self.see = env, see
        self.length, self.earned = 0, 0.0

    def reset(self) -> Observation:
        obs, self.length, self.earned = self.env.reset(), 0, 0.0
        self.see(obs, 0, 0.0)
        return obs

    def take_turn(self) -> None:
        self.env.take_turn()  # type: ignore[attr-defined]

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        result = self.env.step(action)
        self.length, self.earned = self.length + 1, self.earned + result[1]
        self.see(result[0], self.length, self.earned)
        return result


def scene(task: Task, agent: Agent, obs: Observation, caption: str, rows: int) -> Group:
    """The caption over the task's state, with the policy and up to `rows` of the Q-table."""
    mdp, n = task.mdp, task.spec.n_states
    q = np.array([agent.q_values(s) for s in range(n)]) if 0 < n <= MAX_TABULATED else None
    parts: list[Any] = [Text(caption)]
    if mdp and mdp.cells is not None:
        policy = [] if q is None else [text.grid(mdp, q)]
        parts.append(Columns([text.grid(mdp, state=obs), *policy], padding=(0, 4)))
        rows -= min(len(mdp.cells), text.VIEW)
    elif not n and text.is_board(task.spec):
        parts.append(text.board(obs[: task.spec.width].reshape(task.spec.shape)))
        parts.append(Text(f"Q  {np.array2string(np.array(agent.q_values(obs)), precision=3)}"))
    else:
        seen = (
            text.state_name(mdp, obs)
            if n
            else np.array2string(obs[: task.spec.width], precision=3, threshold=12)
        )
        parts.append(
            Text(f"at {seen}\nQ  {np.array2string(np.array(agent.q_values(obs)), precision=3)}")
        )
    if q is not None and rows > 0:
        parts.append(text.q_table(mdp, q, rows))
    return Group(*parts)


class Live:
    """Shows chosen episodes of a run as it learns; the others go by at full speed."""

    def __init__(self, show: Show, episodes: int | None) -> None:
        self.show, self.episodes = show, episodes
        self.screen = live.Live(auto_refresh=False)

    def __enter__(self) -> Self:
        self.screen.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.screen.stop()

    def watch(self, task: Task, env: Env, agent: Agent, track: Track) -> Any:
        def see(obs: Observation, length: int, earned: float) -> None:
            episode = int(track.counts[EPISODES]) + 1
            if self._shows(episode):
                caption = f"episode {episode}, step {length}, return {earned:g}"
                self.draw(scene(task, agent, obs, caption, self.screen.console.height - 10))

        return Watched(env, see)

    def draw(self, picture: Group) -> None:
        self.screen.update(picture, refresh=True)
        time.sleep(1 / self.show.fps)

    def _shows(self, episode: int) -> bool:
        show = self.show
        late = self.episodes is not None and episode > self.episodes - show.last
        return episode <= show.first or late or bool(show.every and episode % show.every == 0)
