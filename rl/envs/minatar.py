"""The games of the `minatar` package (Young and Tian 2019), with all six actions."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, Literal

import gymnasium

from rl.envs.gym import GymEnv
from rl.errors import InputError

Game = Literal["asterix", "breakout", "freeway", "seaquest", "space_invaders"]


class MinAtar(GymEnv):
    def __init__(
        self,
        game: Game,
        wrappers: Sequence[Callable[..., Any]] = (),
        max_steps: int | None = None,
    ) -> None:
        if not find_spec("minatar"):
            raise InputError("it needs the package minatar, which `pip install minatar` installs")
        listed = {"id": f"MinAtar/{game}-v0", "entry_point": _make, "kwargs": {"game": game}}
        super().__init__(wrappers=wrappers, max_steps=max_steps, registration=listed)


def _make(game: str) -> gymnasium.Env[Any, Any]:
    from minatar.gym import BaseEnv

    env = BaseEnv(game, render_mode="rgb_array")
    return _TimesOut(env) if game == "freeway" else env


class _TimesOut(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Freeway ends only when its time is up, which the agent cannot see coming."""

    def step(self, action: Any) -> Any:
        obs, reward, over, _, info = self.env.step(action)
        return obs, reward, False, over, info
