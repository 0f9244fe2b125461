import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from support import ROOT, TABULAR, finish, results, run, start, tdlab, train

import rl
from rl import loop
from rl.agents import replay
from rl.core import Clock, Spec, Transition
from rl.jit.many import many

NOW = Clock(0, 0)
QUICK_DQN = "agent.learning_starts=0 agent.target_every=10 agent.lr=0.01"


class Recorder:
    def __init__(self, agent):
        self.agent, self.seen = agent, []

    def act(self, obs, clock):
        return self.agent.act(obs, clock)

    def learn(self, t, clock):
        self.seen.append((t, self.agent.table.q.copy()))
        self.agent.learn(t, clock)


@pytest.mark.parametrize("agent", [*TABULAR, "sarsa agent.n_step=3", "dqn", "dqn agent.n_step=3"])
@pytest.mark.parametrize(("ends", "value"), [(False, 10), (True, 1)])
@pytest.mark.parametrize("gym", [False, True])
def test_truncation_bootstraps_and_termination_does_not(agent, ends, value, gym):
    Path("m.yaml").write_text(
        f"start: a\nstates: {{a: {{x: {{next: {'ab'[ends]}, reward: 1}}}}, b: }}"
    )
    env = (
        f"gym env.id=probes:probe/Loop-v0 env.kwargs.ends={ends}" if gym else "mdp env.file=m.yaml"
    )
    extra = QUICK_DQN if agent.startswith("dqn") else ""
    training = train(f"env={env} env.gamma=0.9 env.max_steps=5 agent={agent} steps=3000 {extra}")
    assert training.agent.q_values(0)[0] == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("env", ["counter", "gym env.id=probes:probe/GymCounter-v0"])
def test_replay_and_n_step_returns_stop_at_an_episodes_end(env):
    words = f"env={env} env.max_steps=3 env.gamma=0.5 steps=30"
    batch = train(words).agent.replay.gather(np.arange(30))
    assert set(zip(batch.obs[:, 0], batch.next_obs[:, 0])) == {(0, 1), (1, 2), (2, 3)}
    batch = train(f"{words} agent.n_step=2").agent.replay.gather(np.arange(29))
    expected = {(0, 1 + 2 / 2, 2, 0.25), (1, 2 + 3 / 2, 3, 0.25), (2, 3, 3, 0.5)}
    assert set(zip(batch.obs[:, 0], batch.reward, batch.next_obs[:, 0], batch.discount)) == expected


@pytest.mark.parametrize(
    "agent", ["sarsa agent.n_step=5", "q_learning agent.n_step=5", "sarsa_lambda agent.lam=1"]
)
def test_tabular_returns_and_traces_stop_at_an_episodes_end(agent):
    settings = "agent.lr=1 agent.lr_scale=1 agent.epsilon=0 agent.initial_value=0"
    q = train(f"env=counter agent={agent} {settings} steps=12").agent.table.q
    assert q[:4].max(axis=1).tolist() == [1 + 2 / 2 + 3 / 4, 2 + 3 / 2, 3, 0]


def test_sarsa_bootstraps_from_the_action_that_it_takes_next():
    training = start("env=windy agent=sarsa agent.epsilon=0.5 agent.lr=1 agent.lr_scale=1")
    training.agent.table.q[:] = np.random.default_rng(0).normal(size=(70, 4))
    recorder = Recorder(training.agent)
    loop.loop(many([training.env]), recorder, training.track, 150, 1)
    explored = 0
    for (t, before), (following, after) in pairwise(recorder.seen):
        assert after[t.obs, t.action] == pytest.approx(
            t.reward + before[t.next_obs, following.action]
        )
        explored += following.action != before[t.next_obs].argmax()
    assert explored > 5


@pytest.mark.parametrize(
    ("agent", "target"),
    [
        ("q_learning", 1 + 0.9 * 8),
        ("expected_sarsa", 1 + 0.9 * (0.8 * 8 + 0.2 * 3)),
        ("double_q", None),
    ],
)
def test_update_rules(agent, target):
    agent = start(f"agent={agent} agent.lr=0.5 agent.epsilon=0.2 agent.initial_value=0").agent
    agent.table.q[1] = [0, 8, 3, 1]
    if target is None:
        agent.second[1] = [6, 2, 0, 0]
    agent.learn(Transition(0, 2, 1.0, 1, False, False), NOW)
    if target is None:  # either table picks, and the other judges
        assert (agent.table.q[0, 2], agent.second[0, 2]) in [((1 + 0.9 * 2) / 2, 0), (0, 1 / 2)]
    else:
        assert agent.table.q[0, 2] == pytest.approx(target / 2)


def test_ties_are_broken_at_random():
    agent = start("agent=q_learning agent.epsilon=0 agent.lr=0 agent.initial_value=0").agent
    shares = np.bincount([agent.act(0, NOW) for _ in range(4000)]) / 4000
    np.testing.assert_allclose(shares, [0.25] * 4, atol=0.03)


@given(st.integers(1, 3), st.sampled_from([replay.UNIFORM, replay.RECENT, replay.PRIORITIZED]))
def test_replay_holds_the_last_transitions_intact(n_step, sampling):
    memory = replay.make_replay(
        Spec(99, shape=(2,)), np.random.default_rng(0), 5, 200, n_step, sampling
    )
    for i in range(12):
        obs = np.array([i, -i], np.float32)
        memory.add(Transition(obs, i, float(i), obs + 100, False, False))
    batch = memory.gather(memory.sample(1.0)[0])
    assert set(batch.action) == set(range(7, 13 - n_step))
    for i, obs, reward, next_obs in zip(batch.action, batch.obs, batch.reward, batch.next_obs):
        last = i + n_step - 1
        assert (*obs, reward, *next_obs) == (i, -i, sum(range(i, last + 1)), 100 + last, 100 - last)


def test_priorities_set_the_odds_and_the_weights_undo_them():
    memory = start(
        "agent.prioritized=true agent.priority_alpha=0.5 agent.batch_size=6000"
    ).agent.replay
    for i in range(3):
        memory.add(Transition(i, 0, 0.0, 0, False, False))
    memory.update_priorities(np.arange(3), np.array([1.0, -4.0, 9.0]))
    rows, weights = memory.sample(1.0)
    np.testing.assert_allclose(np.bincount(rows), [1000, 2000, 3000], atol=2)
    np.testing.assert_allclose(np.bincount(rows, weights), 1000, atol=2)


def test_dqn_sets_priorities_from_its_errors():
    tree = train("agent.prioritized=true steps=300").agent.replay.tree
    assert len(set(tree[len(tree) // 2 :])) > 20


def test_without_replay_each_transition_is_used_once_from_the_start(monkeypatch):
    used, gather = [], replay.Replay.gather
    monkeypatch.setattr(replay.Replay, "gather", lambda *a: used.append(gather(*a)) or used[-1])
    training = start("env=counter env.max_steps=9 agent.replay=false agent.train_every=3")
    loop.loop(many([training.env]), training.agent, training.track, 9, 9)
    assert [batch.obs[:, 0].tolist() for batch in used] == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_periods_count_environment_steps(monkeypatch):
    copies = []
    training = start("agent.train_every=4 agent.target_every=7 agent.learning_starts=0")
    monkeypatch.setattr(type(training.agent.net), "polyak_update", lambda *_: copies.append(1))
    loop.loop(many([training.env]), training.agent, training.track, 84, 84)
    assert (len(copies), training.agent.net.updates[0]) == (12, 21)


def test_schedules_by_step_and_by_episode():
    falling = "agent=sarsa agent.epsilon.start=1 agent.epsilon.end=0"
    points = train(f"{falling} agent.epsilon.steps=1000 steps=2000 log.every=500").points
    assert [point["train/epsilon"] for point in points] == [1, 0.5, 0, 0, 0]
    points = train(f"{falling} agent.epsilon.episodes=40 episodes=40 log.every=10").points
    assert [point["train/epsilon"] for point in points] == [1, 0.75, 0.5, 0.25, 0]
    assert (
        start("agent.lr=0.01 agent.lr_scale.end=0.5 steps=100").agent.lr.at(Clock(50, 0)) == 0.0075
    )


@pytest.mark.parametrize(
    ("switch", "error"),
    [("", 5 - 0.9 * 7), ("agent.double=true", 5 - 0.9 * 2), ("agent.target_net=false", 0.5)],
)
def test_which_network_picks_and_which_judges(switch, error):
    agent = start(f"agent.hidden=[] agent.init_std=0 agent.learning_starts=0 {switch}").agent
    agent.target.weights[-4:] = [7, 2, 0, 0]
    agent.net.weights[-4:] = [1, 5, 0, 0]
    agent.learn(Transition(0, 1, 0.0, 1, False, False), NOW)
    assert agent.scalars(NOW)["train/loss"] == pytest.approx(error**2)


def test_a_dueling_head_adds_centred_advantages_to_a_value():
    agent = start("agent.hidden=[] agent.init_std=0 agent.dueling=true").agent
    agent.net.weights[-5:] = [1, 2, 3, 6, 10]
    assert agent.q_values(0).tolist() == [8, 9, 10, 13]


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_the_gradient_cosine_is_that_of_successive_updates(backend):
    words = "env=cartpole agent.log_gradient_cosine=true agent.learning_starts=0"
    training = start(f"{words} agent.backend={backend}", compile=False)
    agent, gradients, rng = training.agent, [], np.random.default_rng(0)
    for step in range(4):
        obs, next_obs = rng.normal(size=(2, 4)).astype(np.float32)
        agent.learn(Transition(obs, step % 2, 1.0, next_obs, False, False), Clock(step, 0))
        gradients.append(agent.net.flat_gradient().astype(float))
    cosines = [1 - distance.cosine(*pair) for pair in pairwise(gradients)]
    assert agent.scalars(NOW)["train/gradient_cosine"] == pytest.approx(np.mean(cosines), abs=1e-5)
    assert "train/gradient_cosine" not in train("env=cartpole steps=600").points[-1]


def test_the_cliff_has_the_textbooks_returns():
    summary = rl.summarize(
        run("env=cliff agent=q_learning,sarsa,expected_sarsa seed=range(150) eval.every=500")
    )
    means = summary.set_index(["metric", "arm"])["mean"]
    for arm, mean, sd in (
        ("q_learning", -50.07, 7.2),
        ("sarsa", -26.93, 6.5),
        ("expected_sarsa", -20.79, 2),
    ):
        assert means["late_train_return", arm] == pytest.approx(mean, abs=3.5 * sd / 150**0.5)
    assert (means["final_return", "q_learning"], means["final_return", "expected_sarsa"]) == (
        -13,
        -15,
    )
    regrets = rl.scores("runs").query("arm == 'sarsa' and metric == 'final_regret'").value
    assert (regrets.median(), (regrets == 187).mean()) == (4, pytest.approx(0.16, abs=0.1))


def test_maximisation_bias_has_the_textbooks_shares():
    runs = run(
        "env=max_bias agent=q_learning,double_q seed=range(300) eval.every=300 log.every=300"
    )
    episodes = rl.load_episodes(runs).merge(runs[["run", "agent"]])
    left = episodes.groupby(["agent", "episode"]).length.mean() - 1
    assert (
        left["q_learning"].max() == pytest.approx(0.94, abs=0.04) and left["double_q"].max() < 0.6
    )
    assert left["q_learning"][-20:].mean() == pytest.approx(0.115, abs=0.04)
    assert left["double_q"][-20:].mean() == pytest.approx(0.07, abs=0.03)


def test_planning_saves_episodes():
    runs = run("sweep=dyna seed=range(30) eval.every=50")
    lengths = (
        rl.load_episodes(runs).merge(runs).groupby(["agent.planning", "episode"]).length.mean()
    )
    learned = [(lengths[n] < 25).idxmax() for n in (0, 5, 50)]
    np.testing.assert_allclose(learned, [25, 5, 3], rtol=0.45)


def test_the_corridors_table_converges():
    q = train("env=corridor agent=q_learning agent.epsilon=1 steps=20000").agent.table.q
    np.testing.assert_allclose(q[:5, 1], [0.6561, 0.729, 0.81, 0.9, 1])


@pytest.mark.parametrize("agent", ["dqn", *TABULAR])
def test_defaults_take_the_mazes_shortest_path(agent):
    assert train(f"agent={agent}").points[-1]["eval/length"] == 4


@pytest.mark.parametrize("agent", ["dqn", "q_learning"])
def test_illegal_actions_stay_out_of_acting_and_targets(agent):
    final = train(f"env=student agent={agent}").points[-1]
    assert final["exact/regret"] == 0 and abs(final["exact/q_bias"]) < 0.2


def test_compiled_and_interpreted_tabular_runs_are_identical(monkeypatch):
    words = f"run -m env=frozen_lake agent={','.join(TABULAR)} agent.n_step=1,2 steps=2000"
    words += " eval.every=1000 workers=1"
    tdlab(f"{words} out=compiled")
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    tdlab(f"{words} out=plain")
    assert list(results("plain").values()) == list(results("compiled").values())


def test_evaluation_ends_on_a_task_without_a_time_limit():
    final = finish(start("env=gym env.id=probes:probe/Loop-v0 agent=sarsa steps=1")).points[-1]
    assert final["eval/truncated"] == 1


def test_light_runs_import_neither_torch_nor_matplotlib():
    script = (
        "import sys, runpy; sys.argv = ['run.py', '-m', 'agent=dqn,sarsa', 'steps=200']\n"
        f"try: runpy.run_path({str(ROOT / 'run.py')!r}, run_name='__main__')\n"
        "except SystemExit as end: assert end.code == 0\n"
        "assert 'rl.nets.plan' in sys.modules and not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("agent", ["sarsa", "dqn"])
def test_a_built_in_run_evaluates_without_saving_the_global_generators(agent, monkeypatch):
    training = start(f"agent={agent} steps=5")
    monkeypatch.setattr("rl.chance.get_state", lambda: pytest.fail("it costs more than a run"))
    assert len(finish(training).points) == 6
