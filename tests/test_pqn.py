"""PQN, and the copies of a task that it trains on."""

import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import finish, launch, results, run, start, stop_after, train, wait_for, write

import rl
from rl import loop
from rl.agents.deep.rollout import make_rollout, shuffled
from rl.core import Spec, Transition
from rl.jit.many import Listed


def by_definition(steps, gamma, lam):
    """The weighted mean of a step's n-step returns, where the longest takes the weight left."""
    total, earned = 0.0, 0.0
    for n, (reward, value, end) in enumerate(steps, 1):
        earned += gamma ** (n - 1) * reward
        n_step = earned + (0 if end == "terminated" else gamma**n * value)
        if end or n == len(steps):
            return total + lam ** (n - 1) * n_step
        total += (1 - lam) * lam ** (n - 1) * n_step


STEP = st.tuples(st.floats(-9, 9), st.floats(-9, 9), st.sampled_from(["", "", "terminated", "cut"]))


@given(st.integers(1, 3), st.integers(1, 7), st.floats(0, 1), st.floats(0, 1), st.data())
def test_lambda_returns_are_the_formulas(copies, length, gamma, lam, data):
    steps = data.draw(st.lists(STEP, min_size=copies * length, max_size=copies * length))
    rollout = make_rollout(Spec(2, (3,)), copies, length)
    for row, (reward, _, end) in enumerate(steps):
        rollout.add(row, Transition(0, 0, reward, 1, end == "terminated", end == "cut"))
    rollout.note_values(0, np.array([[value - 1, value] for _, value, _ in steps]))
    expected = [by_definition(steps[row::copies], gamma, lam) for row in range(len(steps))]
    np.testing.assert_allclose(rollout.returns(gamma, lam, 1.0), expected, atol=1e-9)


class Recorder:
    def __init__(self, agent):
        self.agent, self.steps, self.greedy = agent, [], []

    def act(self, obs, clock):
        action = self.agent.act(obs, clock)
        self.greedy.append(self.agent.q_values(obs).argmax() == action)
        return action

    def learn(self, t, clock):
        end = "terminated" if t.terminated else "cut" * t.truncated
        self.steps.append((t.reward, float(self.agent.q_values(t.next_obs).max()), end, t))
        self.agent.learn(t, clock)


@pytest.mark.usefixtures("interpreted")
def test_it_fits_the_returns_of_the_steps_that_it_took():
    words = "env=cartpole agent=pqn agent.n_envs=3 agent.rollout_steps=30 agent.hidden=[8]"
    training = start(f"{words} env.max_steps=14 agent.epsilon=1 agent.lr=0.01")
    agent = Recorder(training.agent)
    loop.loop(Listed(training.task.envs), agent, training.track, 90, 99)
    steps = [step[:3] for step in agent.steps]
    assert {end for *_, end in steps} == {"", "terminated", "cut"}
    expected = [by_definition(steps[row::3], 0.99, 0.95) for row in range(90)]
    found = training.agent.rollout.returns(0.99, 0.95, 0.1) / 0.1
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    for (*_, end, t), (*_, following) in zip(agent.steps, agent.steps[3:]):
        assert bool(end) != np.array_equal(t.next_obs, following.obs)


@pytest.mark.usefixtures("interpreted")
def test_it_acts_on_each_copys_own_observation_with_the_latest_weights():
    words = "env=cartpole agent=pqn agent.n_envs=3 agent.rollout_steps=6 agent.hidden=[8]"
    training = start(f"{words} agent.epsilon=0 agent.lr=0.01 agent.normalize=true agent.init_std=3")
    agent = Recorder(training.agent)
    loop.loop(Listed(training.task.envs), agent, training.track, 11 * 18, 99)  # ends on a fit
    assert all(agent.greedy) and len({step[3].action for step in agent.steps}) == 2
    fresh = [training.agent.q_values(step[3].next_obs) for step in agent.steps[-3:]]
    np.testing.assert_allclose(training.agent.next_q / 0.1, fresh, rtol=1e-4)


def test_every_order_of_a_rollout_is_as_likely():
    orders = [tuple(shuffled(x)) for x in np.random.default_rng(0).random((6000, 3))]
    np.testing.assert_allclose(
        np.unique(orders, axis=0, return_counts=True)[1], [1000] * 6, atol=99
    )


@pytest.mark.parametrize(
    "more",
    [
        "",
        "agent.reward_scale=0.25",
        pytest.param("agent.backend=torch steps=8000", marks=pytest.mark.slow),
    ],
)
def test_it_learns_the_corridors_optimal_values(more):
    """With λ above 0 it would learn the values of a policy that partly explores."""
    agent = train(f"env=corridor agent=pqn agent.lam=0 agent.epsilon=0.7 steps=20000 {more}").agent
    right, left = [0.6561, 0.729, 0.81, 0.9, 1], [0.59049, 0.59049, 0.6561, 0.729, 0.81]
    found = [agent.q_values(state) for state in range(5)]
    np.testing.assert_allclose(found, np.transpose([left, right]), atol=0.01)


def test_its_defaults_find_the_corridors_optimal_policy():
    assert train("env=corridor agent=pqn").points[-1]["exact/regret"] == 0


@pytest.mark.parametrize("budget", ["steps=1001", "episodes=37"])
def test_the_budget_counts_all_copies_exactly(budget):
    training = train(f"env=corridor agent=pqn {budget}")
    assert int(budget.partition("=")[2]) in (training.step, training.episode)
    episodes = rl.load_episodes(run(f"env=corridor agent=pqn {budget}"))
    assert episodes.length.sum() + training.track.length.sum() == training.step


def test_compiled_copies_are_stepped_as_in_python():
    words = "env=corridor agent=pqn steps=300"
    compiled, plain = finish(start(words)), start(words)
    loop.loop(Listed(plain.task.envs), plain.agent, plain.track, 300, 999)
    np.testing.assert_array_equal(compiled.agent.rollout.obs, plain.agent.rollout.obs)
    np.testing.assert_allclose(compiled.agent.net.weights, plain.agent.net.weights, atol=1e-5)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "task", ["env=corridor", "env=gym env.id=Taxi-v4", "env=bandit", "env=minatar agent.n_envs=4"]
)
def test_it_resumes_to_the_same_bits(task, monkeypatch):
    words = f"{task} agent=pqn agent.rollout_steps=8 steps=250 eval.every=125 eval.episodes=1"
    words += " env.max_steps=20 agent.hidden=[8]"
    run(f"{words} out=straight")
    stop_after(words, 101, monkeypatch)
    assert list(Path("runs").rglob("checkpoint.pkl"))
    run(words)
    assert results("runs") == results("straight")


@pytest.mark.usefixtures("interpreted")
def test_copies_of_a_users_task_have_chance_of_their_own():
    training = start("env=gym env.id=CartPole-v1 agent=pqn agent.hidden=[8]")
    assert len({env.reset().tobytes() for env in training.task.envs}) == 32


@pytest.mark.slow
def test_a_kill_on_minatar_resumes_to_the_same_bits():
    words = "env=minatar agent=pqn steps=100000 eval.every=50000 eval.episodes=2"
    run(f"{words} out=straight")
    process = launch(f"run {words} checkpoint_seconds=0.5")
    wait_for(lambda: list(Path("runs").rglob("checkpoint.pkl")))
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    assert list(rl.load_runs().status) == ["interrupted"]
    run(words)
    assert results("runs") == results("straight")


def test_more_minibatches_than_steps_are_refused():
    with pytest.raises(rl.InputError, match="more than a rollout's 32 steps"):
        run("agent=pqn agent.minibatches=33")


@pytest.mark.usefixtures("interpreted")
def test_each_copy_acts_on_its_own_mask():
    words = "env=gym env.id=cards:Cards-v0 env.wrappers=[cards.Life] agent=pqn steps=200"
    assert train(f"{words} eval.episodes=1").step == 200  # an illegal action raises


@pytest.mark.usefixtures("interpreted")
def test_copies_share_running_statistics_across_a_resume(monkeypatch):
    words = "env=gym env.id=CartPole-v1 env.wrappers=[gymnasium.wrappers.NormalizeObservation]"
    words += " agent=pqn agent.hidden=[8] steps=320 eval.every=160 eval.episodes=1"
    assert train(words).env.source.env.obs_rms.count > 320
    run(f"{words} out=straight")
    stop_after(words, 100, monkeypatch)
    run(words)
    assert results("runs") == results("straight")


def test_a_preset_of_ones_own_inherits_the_tasks_settings(tmp_path):
    write("agent/mine.yaml", "defaults: [pqn, _self_]\nepochs: 2")
    config = rl.api.request_from(["env=cartpole", "agent=mine"], [tmp_path]).choices[0].config
    assert (config["steps"], config["agent"]["n_envs"], config["agent"]["epochs"]) == (
        500_000,
        32,
        2,
    )


def test_a_key_of_dqn_is_not_taken_for_a_slip():
    with pytest.raises(rl.InputError, match="a key of dqn, and of no agent here"):
        run("agent=pqn agent.replay=false")
