"""The one loop. Training, evaluation and playback all go through it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rl.core import EPISODE, Actor, Agent, Array, Clock, Env, Observation, Spec, Transition
from rl.jit import bind, bind_methods, compilable, compile_ahead, kernel, part, shared
from rl.jit.many import many
from rl.jit.vector import set_first

STEP, EPISODES, FILLED = range(3)
SCORE, GOES_ON = range(2)


@part
class Track(NamedTuple):
    """Where the loop stands, so that it can stop after any step and go on."""

    counts: Array  # by STEP, EPISODES, and the rows of `ended` FILLED
    length: Array  # so far, of the episode that each copy of the task is in
    earned: Array
    obs: Array
    ended: Array  # episodes that the caller has not collected yet
    totals: Array  # sums over episodes until cleared, in the order of `Totals`
    game: Array  # beneath wrappers, the task keeps its SCORE here, and if it GOES_ON; else empty
    n_actions: int
    max_steps: int

    @shared
    def record(self, filled: int, length: int, earned: float, truncated: bool) -> None:
        score, row = self.game[SCORE] if len(self.game) else earned, self.ended[filled]
        row["return"], row["length"], row["truncated"] = score, length, truncated
        self.totals[0] += 1
        self.totals[1] += score
        self.totals[2] += length
        self.totals[3] += truncated
        self.totals[4] += earned
        self.totals[5] += score * score


class Totals(NamedTuple):
    episodes: float
    score: float
    length: float
    truncated: float
    earned: float  # what the agent was paid
    squares: float  # of the scores


class Envs(Protocol):
    def at(self, copy: int) -> Env: ...


class _Turns(NamedTuple):
    envs: Sequence[Any]

    def at(self, copy: int) -> Env:
        self.envs[copy].take_turn()
        return self.envs[copy]


def start(spec: Spec, max_steps: int, game: Array | None = None, copies: int = 1) -> Track:
    shape, dtype = ((), np.int64) if spec.sizes else ((spec.stored_width,), spec.dtype)
    now = np.zeros(copies, np.int64), np.zeros(copies), np.zeros((copies, *shape), dtype)
    counts, ended = np.zeros(3, np.int64), np.zeros(4096, EPISODE)
    totals, game = np.zeros(len(Totals._fields)), np.zeros(0) if game is None else game
    return Track(counts, *now, ended, totals, game, spec.n_actions, max_steps)


def loop(envs: Envs, agent: Actor, track: Track, until_step: int, until_episode: int) -> None:
    """Run until either count is reached, or `track.ended` is full. Copies take a step in turn."""
    counts, copies, room = track.counts, len(track.length), len(track.ended)
    step, episode, filled = int(counts[STEP]), int(counts[EPISODES]), int(counts[FILLED])
    until_episode = min(until_episode, episode + room - filled)
    while step < until_step and episode < until_episode:
        copy = step % copies
        env, turn_ends = envs.at(copy), until_step if copies == 1 else step + 1
        length, earned = int(track.length[copy]), float(track.earned[copy])
        held = track.obs[copy : copy + 1]
        obs = held.copy()[0]
        while step < turn_ends and episode < until_episode:
            if length == 0:
                obs = env.reset()
            clock = Clock(step, episode)
            action = agent.act(obs, clock)
            if not 0 <= action < track.n_actions:
                raise ValueError("the agent chose an action that the task does not have")
            next_obs, reward, terminated, cut = env.step(action)
            step, length, earned = step + 1, length + 1, earned + reward
            truncated = (cut or length >= track.max_steps) and not terminated
            agent.learn(Transition(obs, action, reward, next_obs, terminated, truncated), clock)
            obs = next_obs
            if terminated or truncated:
                if len(track.game) and track.game[GOES_ON]:  # such as a lost life
                    obs = env.reset()
                    continue
                track.record(filled, length, earned, truncated)
                episode, filled, length, earned = episode + 1, filled + 1, 0, 0.0
                counts[STEP], counts[EPISODES], counts[FILLED] = step, episode, filled
        counts[STEP], track.length[copy], track.earned[copy] = step, length, earned
        set_first(held, obs)


def driver(envs: Sequence[Env], agent: Actor, track: Track) -> Callable[[int, int], None]:
    """The loop on these parts: compiled whole if it can be, or else whichever part can."""
    together = many(envs)
    if not (compilable(together) and compilable(agent)):
        same_types = all(hasattr(env, "same_types") for env in envs)
        agent = bind_methods(agent, "act", "learn", same_types=same_types)
        obs = track.obs[0]  # what `learn` calls is the slowest to compile
        compile_ahead(agent.learn, Transition(obs, 0, 0.0, obs, False, False), Clock(0, 0))
        together = many([bind_methods(env, "reset", "step") for env in envs])
    if len(envs) > 1 and getattr(getattr(envs[-1], "spec", None), "masked", False):
        together = _Turns(envs)
    drive: Any = bind(loop, together, agent, track)
    compile_ahead(drive, 0, 0)
    drive.envs = envs  # which must outlive it
    return drive


@kernel
def highest(values: Array) -> float:
    top = values[0]
    for action in range(1, len(values)):
        top = values[action] if values[action] > top else top
    return top


@kernel
def best(values: Array) -> tuple[int, int]:
    """The first action of highest value, and how many share that value."""
    first, ties, top = 0, 0, -np.inf
    for action in range(len(values)):
        value = values[action]
        if value > top:
            first, ties, top = action, 1, value
        elif value == top:
            ties += 1
        elif not value < top:
            top = np.nan
    if not abs(top) < np.inf:
        raise FloatingPointError("the action values are no longer finite")
    return first, ties


@kernel
def nth_tie(values: Array, first: int, n: int) -> int:
    action = first
    while n > 0:
        action += 1
        n -= values[action] == values[first]
    return action


@part
class Chooser(NamedTuple):
    """Picks actions from their values, with ties broken at random."""

    rng: np.random.Generator

    def greedy(self, values: Array) -> int:
        first, ties = best(values)
        return first if ties == 1 else nth_tie(values, first, int(self.rng.random() * ties))

    def uniform(self, values: Array) -> int:
        """Any legal action."""
        best(values)  # raises if there is none
        while True:
            action = int(self.rng.random() * len(values))
            if values[action] > -np.inf:
                return action


@part
class Greedy(NamedTuple):
    """Acts on an agent's values, and leaves the agent as it is."""

    agent: Agent
    chooser: Chooser

    def act(self, obs: Observation, clock: Clock) -> int:
        return self.chooser.greedy(self.agent.q_values(obs))

    def learn(self, t: Transition, clock: Clock) -> None:
        pass
