"""Any Gymnasium task with discrete actions."""

import io
import math
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import load_env_creator
from gymnasium.utils import EzPickle

from rl.core import Array, Observation, Spec
from rl.envs.finite import MAX_STATES, Mdp, make_tables
from rl.envs.guard import observation
from rl.errors import InputError
from rl.state import Unsaveable


class GymEnv:
    """Observations become a state's index where they are few and discrete, else a flat array."""

    def __init__(
        self,
        rng: np.random.Generator,
        id: str | None = None,
        kwargs: dict[str, Any] | None = None,
        wrappers: Sequence[Callable[..., Any]] = (),
        register: str | None = None,
    ) -> None:
        if id is None:
            raise InputError("give a task with env.id=ID, such as env.id=CartPole-v1")
        try:
            if register and id not in gymnasium.registry:
                load_env_creator(register)()
            # The loop applies the time limit, so that env.max_steps can also lengthen it.
            options = {"disable_env_checker": True, **(kwargs or {}), "max_episode_steps": -1}
            env = gymnasium.make(id, **options)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"env.id={id}: {error}") from None
        assert env.unwrapped.spec is not None
        listed = gymnasium.spec(env.unwrapped.spec.id)
        for wrapper in wrappers:
            env = wrapper(env)
        if not isinstance(env.action_space, spaces.Discrete):
            kind = "continuous " if isinstance(env.action_space, spaces.Box) else ""
            raise InputError(f"{id} has {kind}actions, {env.action_space}; agents need Discrete")

        self.env, self.rng, self.wrapped = env, rng, bool(wrappers)
        self.first_action = int(env.action_space.start)
        self.space = env.observation_space
        self.first_state = int(self.space.start) if isinstance(self.space, spaces.Discrete) else 0
        self.spec = _spec(self.space, int(env.action_space.n))
        self.threshold = listed.reward_threshold
        limit = (kwargs or {}).get("max_episode_steps") or listed.max_episode_steps
        self.max_steps = limit or (1000 if self.spec.sizes else 10_000)
        self.source_modules = [type(env.unwrapped).__module__]
        self.source_modules += [name.split(":")[0] for name in (id, register or "") if ":" in name]

    def reset(self) -> Observation:
        # Seeding every episode makes the generator the only source of chance.
        return self.encode(self.env.reset(seed=int(self.rng.integers(2**31)))[0])

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        obs, reward, terminated, truncated, _ = self.env.step(int(action) + self.first_action)
        return self.encode(obs), float(reward), bool(terminated), bool(truncated)

    def close(self) -> None:
        self.env.close()

    def render(self) -> Any:
        return self.env.render()

    def encode(self, obs: Any) -> Observation:
        if type(self.space) is spaces.Box:
            return observation(self.spec, obs)
        if isinstance(self.space, spaces.Discrete) and self.spec.sizes:
            return observation(self.spec, int(obs) - self.first_state)
        flat: Any = spaces.flatten(self.space, obs)
        if not self.spec.sizes:
            return observation(self.spec, flat)
        index = offset = 0
        for size, hot in zip(self.spec.sizes, np.flatnonzero(flat).tolist(), strict=True):
            index, offset = index * size + hot - offset, offset + size
        return observation(self.spec, index)

    @cached_property
    def mdp(self) -> Mdp | None:
        """The task's own transition table, unless something could make it untrue."""
        core: Any = self.env.unwrapped
        published = hasattr(core, "P") and hasattr(core, "initial_state_distrib")
        hidden = self.wrapped or getattr(core, "fickle_passenger", False)  # Taxi's, outside P
        if not published or hidden or len(self.spec.sizes) != 1:
            return None
        rows = [
            (state, action, to, p, reward, 0, done)
            for state, choices in core.P.items()
            for action, outcomes in choices.items()
            for p, to, reward, done in outcomes
        ]
        n_actions = self.spec.n_actions
        tables = make_tables(np.array(core.initial_state_distrib, float), n_actions, rows)
        return Mdp(tables, range(self.spec.n_states), [str(a) for a in range(n_actions)])

    def state_dict(self) -> dict[str, Any]:
        data = io.BytesIO()
        try:
            _StatePickler(data).dump(self.env)
        except Exception as error:
            raise Unsaveable(str(error)) from error
        return {"env": data.getvalue(), "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.close()
        self.env, self.rng.bit_generator.state = pickle.loads(state["env"]), state["rng"]


class _StatePickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """Refuse envs that pickle without an error, but come back as they were first built."""
        if isinstance(obj, EzPickle) or (
            isinstance(obj, gymnasium.Env) and type(obj).__getstate__ is not object.__getstate__
        ):
            raise Unsaveable(f"{type(obj).__name__} does not pickle its state")
        return NotImplemented


def _spec(space: Any, n_actions: int) -> Spec:
    sizes = _sizes(space)
    if sizes and math.prod(sizes) <= MAX_STATES:
        return Spec(n_actions, sizes=sizes)
    if not space.is_np_flattenable:
        raise InputError(f"observations of {space} have no fixed size")
    box: Any = space if isinstance(space, spaces.Box) else spaces.flatten_space(space)
    low: Array = box.low
    whole = box.dtype.kind in "biu" and low.min() >= 0 and box.high.max() <= 255
    dtype = np.uint8 if whole else np.float32
    return Spec(n_actions, shape=box.shape or (1,), dtype=dtype, low=low, high=box.high)


def _sizes(space: Any) -> tuple[int, ...]:
    """The size of each factor in the order that `flatten` uses, if all are discrete."""
    if isinstance(space, spaces.Discrete):
        return (int(space.n),)
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(space.nvec.ravel().tolist())
    if isinstance(space, spaces.Tuple | spaces.Dict):
        inner = [_sizes(s) for s in (space.values() if isinstance(space, spaces.Dict) else space)]
        return sum(inner, ()) if all(inner) else ()
    return ()
