"""Settings that follow from a task's size, depth, rewards and randomness.

They lie beneath everything that the user wrote, as a task's `tuned` section does.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rl.agents.encode import is_image
from rl.config.tree import Config
from rl.core import Array, Spec, Transition
from rl.envs.finite import Mdp
from rl.planning.ranges import is_ill_scaled

STEPS = 50_000  # for a task whose file gives no budget
MOST_STEPS = {True: 10**9, False: 5 * 10**6}  # by whether the task is compiled
SMALL_REWARD, LARGE_REWARD = 0.05, 5
DUST = 1e-12  # a reward that is only a rounding error
FAINT = 1e-3  # optimism that any reward outweighs, where none has been seen
# Only some tasks set these. On the others they follow too, with the agent's own default, so that
# an arm stays the same arm when an edit makes its task another kind.
_SOMETIMES = [
    *("lr", "initial_value", "epsilon.start", "epsilon.end", "epsilon.fraction"),
    *("tilings", "bins", "hidden", "target_every", "grow_support"),
]


class Survey(NamedTuple):
    pairs: int  # of a state and a legal action; 0 on a continuous task
    depth: int  # steps from the start to the furthest state
    best_reward: float
    recurring: float  # the best reward that does not end the episode
    worst_reward: float
    idle: bool  # whether most steps pay nothing
    random: bool  # whether one action in one state has several outcomes
    reward_scale: float
    ill_scaled: bool = False  # whether a network would see it better normalized
    codes: bool = False  # whether it shows a board of small codes, as MiniGrid does
    image: bool = False


@lru_cache(maxsize=4)
def survey_table(mdp: Mdp) -> Survey:
    t, reached = mdp.tables, (mdp.distance >= 0) & mdp.acting
    outcomes = np.diff(t.first)
    met = reached.repeat(t.n_actions).repeat(outcomes)
    rewards = t.reward[met]
    return Survey(
        pairs=int(mdp.legal[reached].sum()),
        depth=int(mdp.distance.max()) + 1,
        best_reward=float(rewards.max()),
        recurring=float(rewards[~t.done[met]].max(initial=0)),
        worst_reward=float(rewards.min()),
        idle=bool(np.median(abs(rewards)) == 0),
        random=bool((t.prob[met] < 1).any() or t.noise[met].any()),
        reward_scale=_reward_scale(np.copysign(np.hypot(rewards, t.noise[met]), rewards)),
    )


def survey_play(spec: Spec, steps: Sequence[Transition], horizon: int) -> Survey:
    """From random play, which may have seen little of the task."""
    outcomes = defaultdict(set)
    for t in steps:
        after = None if t.terminated else np.asarray(t.next_obs).tobytes()
        outcomes[np.asarray(t.obs).tobytes(), t.action].add((t.reward, after))
    paid = np.array([t.reward for t in steps])
    rewards = np.nan_to_num(paid)
    low, high = spec.bounds()
    whole = spec.width < 32 and np.all(spec.whole)
    states = spec.n_states or (math.prod((high - low + 1).tolist()) if whole else 0)
    ends = [i for i, t in enumerate(steps) if t.terminated]
    longest = int(np.diff([-1, *ends, len(steps) - 1]).max())
    if spec.sizes and len(ends) > 100 and rewards.any():  # short episodes, which showed most of it
        states = min(states, 1.5 * len({t.obs for t in steps}))
    # As in a square room, but no further than episodes last.
    depth = min(2 * math.sqrt(states), horizon, longest if len(ends) > 100 else math.inf)
    return Survey(
        pairs=int(min(states * spec.n_actions, 10**9)),
        depth=math.ceil(depth),
        best_reward=float(rewards.max()),
        recurring=float(rewards[[not t.terminated for t in steps]].max(initial=0)),
        worst_reward=float(rewards.min()),
        idle=bool(np.median(abs(rewards)) == 0),
        random=any(len(each) > 1 for each in outcomes.values()),
        reward_scale=_reward_scale(paid),
        ill_scaled=bool(spec.shape) and is_ill_scaled(spec, steps),
        codes=spec.width > 32 and spec.dtype == np.uint8 and bool(2 < high.max() < 32),
        image=is_image(spec),
    )


def _reward_scale(rewards: Array) -> float:
    """What brings them to about 1, if they are far from it. A network's defaults suit that size.

    Large rewards of one kind, such as for a crash, must not make the others too small to learn.
    """
    if not len(rewards := rewards[np.isfinite(rewards) & (abs(rewards) > DUST)]):
        return 1.0
    gains, losses = rewards[rewards > 0], -rewards[rewards < 0]
    usual, most = min(np.median(x) for x in (gains, losses) if len(x)), abs(rewards).max()
    size = usual if usual >= LARGE_REWARD else most if most <= SMALL_REWARD else 1
    return float(f"{1 / min(size, 1e12):.1g}")


def fitted(
    survey: Survey | None, width: int, gamma: float, steps: int | None, compiled: bool
) -> Config:
    """Sections as in a task's `tuned`.

    `width` is that of a continuous observation, and `steps` the budget for a small task.
    """
    steps = steps or STEPS
    layer: Config = {"all": {"env.budget.steps": steps} | dict.fromkeys(_SOMETIMES, ...)}
    layer |= {"tabular": {"lr_scale": {"end": 0.05}}}
    if width:  # more dimensions need wider tiles, or too few observations would share one
        layer["tabular"] |= {"tilings": 16, "bins": 8 if width <= 2 else 4 if width <= 5 else 2}
    if survey:
        network: Config = {"reward_scale": survey.reward_scale, "normalize": survey.ill_scaled}
        network |= {"hidden": [128]} if survey.image else {}  # after the convolution
        layer["dqn"], layer["pqn"] = network, network
        if survey.codes:  # such boards look much alike, so a large step disturbs them all
            layer["dqn"] = network | {"lr": 2.5e-4, "target_every": 100}
    if not (survey and survey.pairs):
        return layer

    # Optimism wears off by about one step's worth in each pass over the table.
    horizon = 1 / max(1 - gamma, 0.01)
    passes = 100 + 8 * (survey.depth + horizon * (survey.recurring > 0))
    passes += survey.random * (5000 if compiled else 500)
    steps = max(steps, 200_000) if survey.random and compiled else steps
    budget = max(steps, min(_round(survey.pairs * passes), MOST_STEPS[compiled]))
    layer["random"] = {"env.budget.steps": budget}
    layer["tabular"] = table = {
        "env.budget.steps": budget,
        "lr": 0.1 if survey.random else 0.5,
        "lr_scale": {"end": 0.0},
        # Chance can make a good action look bad, and only exploring then mends that.
        "epsilon": {"end": 0.0} | ({"fraction": 0.9} if survey.random else {}),
        "initial_value": _optimism(survey, horizon),
    }
    if _is_perilous(survey, gamma):  # so optimism alone explores, and outweighs a fall
        layer["tabular"] = table | {
            "lr": 0.5 if survey.random else 1.0,
            "epsilon": {"start": 0.0, "end": 0.0},
            "initial_value": max(survey.best_reward, -10 * survey.worst_reward),
        }
        # Only random steps teach its second table of a pit that the first has found.
        layer["double_q"] = table | {"epsilon": {"start": 1.0, "end": 0.0, "fraction": 1.0}}
    return layer


def _optimism(survey: Survey, horizon: float) -> float:
    """No value is higher, so each action looks worth trying until it has been."""
    if survey.best_reward == 0 and survey.idle:
        return FAINT
    return float(f"{max(survey.best_reward, survey.recurring * horizon, 0.0):.6g}")


def _is_perilous(survey: Survey, gamma: float) -> bool:
    """Whether random steps into pits would teach an on-policy agent that standing still is best."""
    goal = survey.best_reward * gamma**survey.depth
    return survey.idle and not survey.recurring and goal < -survey.worst_reward / 4


def _round(steps: float) -> int:
    """Up to 1, 2 or 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(steps))
    return next(n * power for n in (1, 2, 5, 10) if n * power >= steps)
