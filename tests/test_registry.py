"""Gymnasium's own tasks, and some of MiniGrid's, from training to playback."""

import re
from pathlib import Path

import gymnasium
import pytest
from PIL import Image
from support import results, run, stop_after

import rl
from rl.cli import watch

CONTINUOUS = re.compile("mujoco|Continuous|[Pp]endulum|BipedalWalker|CarRacing")
OWN = [
    f"env.id={id}"
    for id, spec in gymnasium.registry.items()
    if str(spec.entry_point).startswith("gymnasium.envs")
    and not CONTINUOUS.search(f"{id} {spec.entry_point}")
]
MINIGRID = [
    f"env.id=minigrid:{id}-v0 env.wrappers=[minigrid.wrappers.ImgObsWrapper]"
    for id in (
        "MiniGrid-Empty-5x5",
        "MiniGrid-DoorKey-5x5",
        "MiniGrid-LavaGapS5",
        "MiniGrid-Dynamic-Obstacles-5x5",
        "BabyAI-GoToRedBall",
    )
]
PICTURES = ["env.id=CarRacing-v3 env.kwargs.continuous=false env.max_steps=20"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", [*OWN, *MINIGRID, *PICTURES])
def test_it_trains_evaluates_resumes_reloads_and_plays(task, monkeypatch, capsys):
    if "/" in task:
        pytest.importorskip("flax")
    words = f"env=gym {task} steps=60 eval.every=30 log.every=1 eval.episodes=1"
    words += " agent.learning_starts=40 agent.batch_size=4"
    runs = run(f"{words} out=unbroken")
    assert list(runs.status) == ["finished"]
    stop_after(words, 45, monkeypatch)
    run(words)
    assert results("runs") == results("unbroken")
    assert watch.main(["--gif", "play.gif"]) == 0
    assert "Return" in capsys.readouterr().out and Image.open(Path("play.gif")).width > 50
    assert rl.load_agent(runs.path[0]).task.spec.n_actions > 1
