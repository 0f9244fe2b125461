"""The MinAtar games."""

import os

import numpy as np
import pytest
from minatar import Environment
from PIL import Image
from support import choices, run, start, tdlab

import rl
from rl.cli import watch

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize("game", ["asterix", "breakout", "freeway", "seaquest", "space_invaders"])
def test_each_game_has_six_actions_and_the_papers_network(game):
    channels = Environment(game).n_channels
    agent = start(f"env=minatar env.game={game}", compile=False).agent
    weights = (9 * channels + 1) * 16 + (8 * 8 * 16 + 1) * 128 + (128 + 1) * 6
    assert len(agent.net.weights) == weights


def test_freeways_time_out_is_no_terminal_state():
    env = start("env=minatar env.game=freeway agent=random").env
    env.reset()
    ends = np.array([env.step(0)[2:] for _ in range(2501)])
    assert not ends[:-1].any() and list(ends[-1]) == [False, True]


@pytest.mark.parametrize("word", ["agent.optimizer._target_=torch.optim.SGD", "+experiment=sgd"])
def test_a_users_optimizer_replaces_the_papers(word, tmp_path):
    (tmp_path / "experiment").mkdir()
    text = "# @package _global_\nagent: {optimizer: {_target_: torch.optim.SGD}}"
    (tmp_path / "experiment/sgd.yaml").write_text(text)
    choice = rl.api.request_from(["env=minatar", word], [tmp_path]).choices[0]
    assert choice.config["agent"]["optimizer"] == {"_target_": "torch.optim.SGD"}
    assert choices("env=minatar")[0].config["agent"]["optimizer"] == "centered_rmsprop"


def test_watch_shows_the_game(capsys):
    run("env=minatar steps=5 eval.every=5 eval.episodes=1 env.max_steps=4")
    watch.main([])
    assert "d d d d d d d d d d" in capsys.readouterr().out  # a row of bricks
    watch.main(["--gif", "game.gif"])
    assert Image.open("game.gif").size == (480, 480)


def test_a_convolution_runs_without_the_compiler():
    words = "run env=minatar steps=2 eval.every=2 eval.episodes=1 env.max_steps=2"
    assert "1 finished" in tdlab(words, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
