"""What a run promises must hold on a GPU too. Without one, these are skipped."""

import os

import numpy as np
import pytest
import torch
from support import CUSTOM, results, run, stop_after, tdlab

import rl

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = [NEEDS_GPU, pytest.mark.slow]

SHORT = "eval.every=1e9 eval.episodes=2"
DQN = f"agent.learning_starts=50 agent.train_every=1 steps=300 {SHORT}"
PQN = f"agent=pqn agent.n_envs=8 agent.rollout_steps=8 agent.minibatches=2 steps=320 {SHORT}"


@pytest.mark.parametrize("words", [DQN, f"agent=qr_dqn {DQN}", PQN])
def test_a_gpu_learns_the_values_that_the_compiled_backend_does(words):
    ours, theirs = (
        rl.load_agent(run(f"env=corridor {words} {more}").path[0]).q_table()
        for more in ("device=cuda", "device=cpu")
    )
    untrained = rl.load_agent(run(f"env=corridor {words} agent.lr=1e-12").path[0]).q_table()
    assert abs(ours - theirs).max() < 0.01 * abs(untrained - theirs).max()


@pytest.mark.parametrize(
    "words",
    [
        f"env=cartpole agent=rainbow {DQN}",
        f"env=minatar {DQN}",
        f"env=minatar {PQN}",
        f"env=minatar agent.network=convolved.network agent.batch_size=128 {DQN}",
    ],
)
def test_a_run_on_a_gpu_repeats_after_a_stop_and_in_a_worker(words, monkeypatch):
    words = f"{words} device=cuda"
    run(f"{words} out=whole")
    stop_after(f"{words} out=stopped", 150, monkeypatch)
    run(f"{words} out=stopped")
    assert results("stopped") == results("whole")
    tdlab(f"run -m -cd {CUSTOM} {words} seed=0,1 workers=2 out=swept")
    assert results("whole").items() <= results("swept").items()


def test_an_agent_from_a_gpu_plays_and_trains_on_without_one():
    path = run(f"env=cartpole {DQN} device=cuda").path[0]
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert "device=cuda" in tdlab("run device=cuda", status=2, env=no_gpu)
    tdlab(f"eval {path}", env=no_gpu)
    tdlab(f"run env=cartpole steps=1 {SHORT} init_from={path} out=later", env=no_gpu)
    first, later = (rl.load_agent(x) for x in (path, rl.load_runs("later").path[0]))
    np.testing.assert_allclose(later.q_values(np.ones(4)), first.q_values(np.ones(4)), atol=1e-5)
