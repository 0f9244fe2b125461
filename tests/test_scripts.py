"""Tasks and agents that are written in the script or the notebook that runs them."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import final, quick_first, stamps, tdlab

import rl

GYM = '''
import enum
import gymnasium as gym
import rl

PRIZE = 1.0

class Side(enum.Enum):
    LEFT, RIGHT = 0, 1

class Coin(gym.Env):
    """Call the toss."""
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.best = Side(int(self.np_random.integers(2))), Side.LEFT
        return self.side.value, {}
    def step(self, action):
        return 0, PRIZE * (Side(action) is self.side), True, False, {}

class Bonus(gym.RewardWrapper):
    def reward(self, reward):
        return reward + 5

gym.register("Coin-v0", ENTRY)
words = "env=gym env.id=Coin-v0 env.wrappers=[__main__.Bonus] agent=sarsa steps=300 seed=SEEDS"
runs = rl.run(*words.split())
assert set(runs.status) == {"finished"}, list(runs.error)
assert rl.load_agent(runs.path[0]).act(1) == 1
PRIZE = 3.0
coin = Coin()
assert coin.step(coin.reset()[0])[1] in (3, 6), "the script's own class must stay as it was"
'''
NATIVE = """
from __future__ import annotations
from pathlib import Path
from typing import NamedTuple
import numpy as np
import rl
from rl.core import Positive, Spec
from rl.jit import kernel, part

@kernel
def doubled(x):
    return 2 * x

@part
class Lever(NamedTuple):
    prize: float
    spec = Spec(2, sizes=(1,))
    def reset(self):
        return 0
    def step(self, action):
        return 0, doubled(self.prize) * action, True, False

def lever(prize: Positive) -> Lever:
    return Lever(prize)

Path("conf/env").mkdir(parents=True)
Path("conf/env/lever.yaml").write_text("{_target_: __main__.lever, prize: 2}")
rl.run("env=lever", "agent=sarsa", "seed=0,1", "steps=100", config_dir="conf")
"""


def python(text, entry="Coin", seeds="0,1"):
    """With no file to read the source from, as in a notebook."""
    text = text.replace("ENTRY", entry).replace("SEEDS", seeds)
    subprocess.run([sys.executable, "-c", text], check=True)


@pytest.mark.parametrize(
    ("entry", "seeds"),
    quick_first(1, [("'__main__:Coin'", "0,1"), ("Coin", "0"), ("lambda: Coin()", "0,1")]),
)
def test_a_registered_class_runs_on_workers_and_reloads_elsewhere(entry, seeds):
    python(GYM, entry, seeds)
    assert set(final(rl.load_runs())) == {1}
    assert "Return 1 in 1 steps" in tdlab("watch")


def test_its_code_and_the_values_that_it_reads_are_its_identity():
    python(GYM)
    before = stamps()
    reworded = GYM.replace("Call the toss", "Reworded").replace(
        "def step(self, action):", "def step(self, action: int):\n        'Guess.'"
    )
    python("# moved\nunused = 1\n" + reworded)
    assert stamps() == before
    for edited in (
        GYM.replace("PRIZE = 1.0", "PRIZE = 2.0"),
        GYM.replace("0, PRIZE", "0, 2 * PRIZE"),
    ):
        python(edited)
        assert final(rl.load_runs()) == [2, 2]
    assert len(stamps()) == 6


def test_a_native_task_in_a_script_file_runs():
    Path("study.py").write_text(NATIVE)
    subprocess.run([sys.executable, "study.py"], check=True)
    runs = rl.load_runs()
    assert final(runs) == [4, 4] and rl.load_agent(runs.path[0]).task.compiled


def test_an_id_of_a_package_that_the_script_imported_runs():
    words = "env=gym env.id=MiniGrid-Empty-5x5-v0 env.wrappers=[minigrid.wrappers.ImgObsWrapper]"
    python(f"import minigrid, rl; rl.run(*'{words} agent=random steps=1 seed=0,1'.split())")
    assert list(rl.load_runs().status) == ["finished"] * 2


SETTINGS = """
PRIZE, EXTRAS, PLAYED = 0.0, {"tip": 0.0}, []
class Rules:
    bonus = 0.0
"""
TUNING_A_MODULE = """
import functools
import gymnasium as gym
import rl, settings

LEVELS = [[10.0], [20.0]]

@functools.lru_cache
def base():
    return 100.0

class Till(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    def __init__(self, level):
        self.pay = LEVELS[LEVELS.index(level)][0]
    def reset(self, *, seed=None, options=None):
        settings.PLAYED.append(1)
        return 0, {}
    def step(self, action):
        set_here = settings.PRIZE + settings.EXTRAS["tip"] + settings.Rules.bonus
        return 0, base() + self.pay + set_here, True, False, {}

def paid(level):
    gym.register("Till-v0", Till, kwargs={"level": LEVELS[level]})
    runs = rl.run("env=gym", "env.id=Till-v0", "agent=random", "steps=2", "seed=0,1")
    return set(rl.load_episodes(runs)["return"])

settings.PRIZE = 1.0
assert paid(0) == paid(0) == {111}
assert paid(1) == {121}
settings.EXTRAS["tip"], settings.Rules.bonus = 2.0, 4.0
assert paid(1) == {127}
"""


def test_what_a_script_sets_in_a_module_reaches_the_workers_and_the_identity():
    Path("settings.py").write_text(SETTINGS)
    Path("study.py").write_text(TUNING_A_MODULE)
    subprocess.run([sys.executable, "study.py"], check=True)
    assert len(stamps()) == 6
