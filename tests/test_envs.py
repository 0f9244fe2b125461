from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, run, start, train

import rl
from rl.envs.grid import grid, parse_map

BUILT_IN = sorted({p.stem for p in (ROOT / "conf/env").glob("*.yaml")} - {"grid", "mdp", "gym"})
MAP = "S..#\n.X..\n...G\n"
MDP = (ROOT / "conf/mdp/student.yaml").read_text()


@pytest.mark.parametrize("name", ["cartpole", "acrobot", "mountain_car"])
def test_control_tasks_match_gymnasium_step_by_step(name):
    training = start(f"env={name} agent=random")
    ours, rng = training.env, np.random.default_rng(0)
    theirs = gymnasium.make(ours.twin).unwrapped
    assert training.task.max_steps == gymnasium.spec(ours.twin).max_episode_steps
    ends, done = 0, True
    for _ in range(3000):
        if done:
            ours.reset(), theirs.reset()
        theirs.state = ours.state.copy()
        # Mostly along the velocity, which reaches the walls, the speed limits and the goal.
        last = theirs.action_space.n - 1
        action = last * (ours.state[-1] > 0) if rng.random() < 0.8 else rng.integers(last + 1)
        obs, reward, done, _ = ours.step(int(action))
        expected = theirs.step(int(action))
        np.testing.assert_allclose(ours.state, theirs.state, atol=1e-10)
        np.testing.assert_allclose(obs, expected[0], atol=1e-6)
        assert (reward, done) == expected[1:3]
        ends += done
    assert ends > 3


@pytest.mark.parametrize("name", ["cartpole", "acrobot", "mountain_car"])
def test_control_tasks_start_as_gymnasium_does(name):
    ours = start(f"env={name} agent=random").env
    theirs = gymnasium.make(ours.twin)
    a = np.array([ours.reset() for _ in range(2000)])
    b = np.array([theirs.reset(seed=i)[0] for i in range(2000)])
    np.testing.assert_allclose(*(np.percentile(x, [0, 50, 100], axis=0) for x in (a, b)), atol=0.01)


@pytest.mark.parametrize(
    ("name", "id"), [("cliff", "CliffWalking-v1"), ("frozen_lake", "FrozenLake-v1")]
)
def test_grids_have_the_values_of_gymnasiums_tables(name, id):
    ours = rl.solve(f"env={name}", "env.gamma=0.9", policy="uniform").q
    theirs = rl.solve("env=gym", f"env.id={id}", "env.gamma=0.9", policy="uniform").q
    acting = ours.notna().all(axis=1).to_numpy()
    np.testing.assert_allclose(ours[acting], theirs[acting])


def test_the_tutorial_tasks_have_their_features():
    np.testing.assert_array_equal(
        start("env=corridor agent=random").task.spec.features.ravel(), range(6)
    )
    assert start("env=maze agent=random").task.spec.features[1 * 4 + 3].tolist() == [0.25, -0.25]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_task_keeps_the_contract(name):
    training = start(f"env={name} agent=random")
    env, spec = training.env, training.task.spec
    obs = env.reset()
    for _ in range(300):
        if spec.sizes:
            assert 0 <= obs < spec.n_states
        else:
            assert (obs.shape, obs.dtype) == ((spec.width,), spec.dtype)
        obs, reward, terminated, truncated = env.step(training.agent.act(obs, None))
        assert np.isfinite(reward) and not truncated
        obs = env.reset() if terminated else obs


@pytest.mark.parametrize(
    ("key", "text", "saved"),
    [
        ("map", MAP, "\ufeff\r\ns..#  \r\n\r\n.x..\r\n...g"),
        ("map", MAP, "S . . #\n. X . .\n. . . G\n"),
        ("file", MDP, "\ufeff" + MDP.replace("\n", "\r\n\r\n").replace("reward", "Reward")),
        ("file", MDP, MDP.replace("0.2", "1/5").replace("10", "1e1").replace("end", "no")),
    ],
)
def test_files_read_the_same_however_they_are_saved(key, text, saved):
    Path("a").write_text(text)
    Path("é (1)").write_bytes(saved.encode())
    env = "env=grid" if key == "map" else "env=mdp"
    a, b = (rl.solve(env, f"env.{key}={name}") for name in ("a", "é (1)"))
    np.testing.assert_array_equal(a.q, b.q)


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("map", "S..\n\n.G\n", "line 3 has 2 cells, but line 1 has 3"),
        ("map", "...\n..G\n", "no start"),
        ("map", "S..\n.?G\n", "line 2, column 2: unknown character '.'"),
        ("map", "S#.\n.XG\n", "row 2, column 3 cannot be reached"),
        ("map", "S" + "." * 250_000 + "G", "past the limit"),
        ("map", "." * 9 * 2**20, "past the limit"),
        ("file", MDP.replace("0.2", "0.3"), "line 14: the probabilities of class3, pub sum to 1.1"),
        ("file", MDP.replace("next: class2", "next: clas2"), "line 8: .*did you mean 'class2'"),
        ("file", MDP.replace("quit", "browse"), "line 5: 'browse' is given twice"),
        ("file", MDP.replace("10", "ten"), "line 13: expected a number"),
        ("file", "states: [", "line 2"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_refused_with_its_place(key, text, message):
    Path("bad.txt").write_text(text)
    with pytest.raises(rl.InputError, match=f"bad.txt.*{message}"):
        run(f"env={'grid' if key == 'map' else 'mdp'} env.{key}=bad.txt agent=random")
    assert not Path("runs").exists()


@given(st.integers(1, 6), st.integers(2, 6), st.floats(0, 1))
def test_a_grids_outcomes_sum_to_one(height, width, slip):
    cells = "S" + "." * (height * width - 2) + "G"
    text = "\n".join(cells[i : i + width] for i in range(0, len(cells), width))
    assert parse_map(text).shape == (height, width)
    t = grid(text, slip=slip).tables
    np.testing.assert_allclose(np.add.reduceat(t.prob, t.first[:-5]), 1)


@pytest.mark.parametrize("space", ["box", "discrete", "multi", "tuple", "dict", "image"])
def test_dqn_learns_from_every_kind_of_observation(space):
    gym = f"env=gym env.id=probes:probe/Cue-v0 env.kwargs.space={space}"
    runs = run(f"{gym} steps=300 agent.learning_starts=20 agent.lr=0.003 eval.every=300")
    agent, cues = rl.load_agent(runs.path[0]), gymnasium.make("probe/Cue-v0", space=space)
    assert [agent.act(cue) for cue in cues.unwrapped.cues] == [5, 6]
    assert agent.agent.replay.ring.obs.itemsize == {"image": 1, "box": 4, "tuple": 4}.get(space, 8)


@pytest.mark.parametrize("agent", ["dqn", "sarsa"])
def test_blackjack_trains(agent):
    training = train(f"env=gym env.id=Blackjack-v1 agent={agent} steps=10000 eval.episodes=2000")
    assert training.points[-1]["eval/return"] > -0.25  # random play loses 0.4 a hand


def test_continuous_actions_are_refused_by_name():
    with pytest.raises(rl.InputError, match="Pendulum-v1 has continuous actions"):
        run("env=gym env.id=Pendulum-v1")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("env=gym env.id=probes:probe/GymCounter-v0 env.max_steps=50", r"10, .* Discrete\(10\)"),
        ("env=counter env.max_steps=50", "10, .* the states 0 to 9"),
        ("env=counter env._target_=probes.CompiledLiar", "-1, .* the states 0 to 1"),
        ("env=counter env._target_=probes.Blind", "not a number"),
    ],
)
def test_observations_outside_the_spec_never_reach_a_table(words, cause):
    with pytest.raises(ValueError, match=cause):
        train(f"{words} agent=sarsa")
