"""Users' annotations may name what only a type checker imports."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from support import final

import rl
from rl.signatures import signature

TYPED = """
from typing import TYPE_CHECKING, NamedTuple
import gymnasium as gym
import numpy as np
import torch
import rl
from rl.core import Positive
from rl.jit import part

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from rl import core
    from torch import Tensor

class Prize(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    last: NDArray | None = None
    def reset(self, *, seed=None, options: dict[str, NDArray] | None = None) -> NDArray:
        return 0, {}
    def step(self, action: NDArray):
        return 0, 3.0 * action, True, False, {}

class Fixed:
    def __init__(self, spec: core.Spec, size: Positive, start: NDArray | None = None):
        self.q = size * np.arange(spec.n_actions)
    def q_values(self, obs: NDArray):
        return self.q
    def act(self, obs, clock: core.Clock):
        return 0
    def learn(self, t, clock):
        pass

@part
class Max(NamedTuple):
    scale: NDArray | float = 1.0
    def target(self, t: core.Sample) -> NDArray:
        return t.reward + t.discount * t.next_q.max()

class Net(torch.nn.Linear):
    def __init__(self, in_features: int, out_features: int, start: Tensor | None = None):
        super().__init__(in_features, out_features)
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)

class Descent(torch.optim.SGD):
    def __init__(self, params: list[Tensor], lr: float):
        super().__init__(params, lr=lr)
    def step(self, closure: Tensor | None = None):
        return super().step()

gym.register("Typed-v0", Prize)

def study(here):
    task = "env=gym", f"env.id={here}:Typed-v0", "steps=400", "eval.every=400"
    rl.run(*task, "agent=fixed", f"agent._target_={here}.Fixed", config_dir=".")
    learn = *task, "agent=dqn", "agent.lr=0.1", "agent.learning_starts=32"
    rl.run(*learn, f"agent.td_target={here}.Max", f"agent.network={here}.Net")
    rl.run(*learn, f"agent.optimizer={here}.Descent")
    try:
        rl.run(*task, "agent=fixed", f"agent._target_={here}.Fixed", "agent.size=0", config_dir=".")
    except rl.InputError as error:
        print(error)

if __name__ == "__main__":
    study(__name__)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["import typed; typed.study('typed')", "exec(open('typed.py').read())"]
)
def test_typed_code_runs_and_its_other_annotations_still_check_keys(command):
    Path("typed.py").write_text(TYPED)
    Path("agent").mkdir()
    Path("agent/fixed.yaml").write_text("{_target_: typed.Fixed, size: 1}")
    done = subprocess.run([sys.executable, "-c", command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "agent.size" in done.stdout
    runs = rl.load_runs()
    assert final(runs) == [3, 3, 3]
    assert "compiled" in set(runs.backend)


@pytest.mark.parametrize("header", ["", "from __future__ import annotations\n"])
def test_only_the_unknown_piece_of_an_annotation_is_given_up(header):
    keys = "a: Callable[[int], torch.Tensor], b: tuple[Size, ...], c: NDArray[int] | None, d: int"
    exec(f"{header}def make({keys}, e: 'a rate', f): ...", names := {"__name__": __name__})
    found = signature(names["make"])
    kinds = [each.annotation for each in found.parameters.values()]
    assert kinds[:4] + kinds[5:] == [
        Callable[[int], Any],
        tuple[Any, ...],
        Any | None,
        int,
        found.empty,
    ]


CLASSES = """
import abc, threading
from dataclasses import dataclass
from typing import NamedTuple
from rl.origin.script import gather
{lazy}from fractions import Fraction

unread = threading.Lock(), "{secret}"

class Point(NamedTuple):
    x: int = 1

@dataclass
class Node:
    parent: Node | None = None
    seen: NDArray | None = None

class Base(abc.ABC):
    "{secret}"
    prize: float = {prize}
    def make(self):
        class Inner: ...
        return Inner, Node(), Point(), Fraction(1, 2)

script = gather(dict(base=Base))
assert script.objects()["base"]().make()[3] == 0.5
assert script.data.count(b"{secret}") <= 1, "only the docstring"
print(script.digest)
"""


def test_a_scripts_annotated_classes_count_by_what_they_do():
    def digest(above="", secret="hidden", prize=1):
        lazy = "lazy " * (sys.version_info >= (3, 15))
        text = above + CLASSES.format(secret=secret, prize=prize, lazy=lazy)
        return subprocess.check_output([sys.executable, "-c", text])

    assert digest() == digest("# moved\n", "another") != digest(prize=2)
