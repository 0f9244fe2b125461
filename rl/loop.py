"""The one loop. Training, evaluation and playback all go through it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl.core import EPISODE, Actor, Agent, Array, Clock, Env, Observation, Spec, Transition
from rl.jit import bind, bind_methods, compilable, kernel, part

STEP, EPISODES, LENGTH, FILLED = range(4)
SCORE, GOES_ON = range(2)


@part
class Track(NamedTuple):
    """Where the loop stands, so that it can stop after any step and go on."""

    counts: Array  # by STEP, EPISODES, this episode's LENGTH, and the rows of `ended` FILLED
    earned: Array  # this episode's return so far
    obs: Array  # one row: the current observation
    ended: Array  # episodes that the caller has not collected yet
    totals: Array  # sums over episodes until cleared, in the order of `Totals`
    game: Array  # beneath wrappers, the task keeps its SCORE here, and if it GOES_ON; else empty
    n_actions: int
    max_steps: int


class Totals(NamedTuple):
    episodes: float
    score: float
    length: float
    truncated: float
    earned: float  # what the agent was paid
    squares: float  # of the scores


def start(spec: Spec, max_steps: int, game: Array | None = None) -> Track:
    obs = np.zeros(1, np.int64) if spec.sizes else np.zeros((1, spec.stored_width), spec.dtype)
    counts, ended = np.zeros(4, np.int64), np.zeros(4096, EPISODE)
    totals, game = np.zeros(len(Totals._fields)), np.zeros(0) if game is None else game
    return Track(counts, np.zeros(1), obs, ended, totals, game, spec.n_actions, max_steps)


def loop(env: Env, agent: Actor, track: Track, until_step: int, until_episode: int) -> None:
    """Run until either count is reached, or `track.ended` is full."""
    counts = track.counts
    step, episode, length = int(counts[STEP]), int(counts[EPISODES]), int(counts[LENGTH])
    obs, earned = track.obs.copy()[0], track.earned[0]
    while step < until_step and episode < until_episode:
        if length == 0:
            if counts[FILLED] == len(track.ended):
                break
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
            score = track.game[SCORE] if len(track.game) else earned
            row = track.ended[counts[FILLED]]
            row["return"], row["length"], row["truncated"] = score, length, truncated
            track.totals[0] += 1
            track.totals[1] += score
            track.totals[2] += length
            track.totals[3] += truncated
            track.totals[4] += earned
            track.totals[5] += score * score
            episode, length, earned = episode + 1, 0, 0.0
            counts[STEP], counts[EPISODES], counts[FILLED] = step, episode, counts[FILLED] + 1
    counts[STEP], counts[LENGTH], track.earned[0] = step, length, earned
    _hold(track.obs, obs)


def driver(env: Env, agent: Actor, track: Track) -> Callable[[int, int], None]:
    """The loop on these parts: compiled whole if it can be, or else whichever part can."""
    if not (compilable(env) and compilable(agent)):
        agent = bind_methods(agent, "act", "learn", same_types=hasattr(env, "same_types"))
        env = bind_methods(env, "reset", "step")
    return bind(loop, env, agent, track)


@kernel
def _hold(row: Array, obs: Observation) -> None:
    for i, value in enumerate(np.asarray(obs).ravel()):
        row.ravel()[i] = value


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
