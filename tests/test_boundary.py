"""Agents are given what the task said, and the score is the game's."""

import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import final, gym, run, start, train

import rl

CLIP = "{_target_:gymnasium.wrappers.ClipReward,min_reward:-1,max_reward:1}"
STACK = "{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:3}"
MINIGRID = "env=gym env.id=minigrid:MiniGrid-Empty-5x5-v0"
IMAGE_ONLY = "env.wrappers=[minigrid.wrappers.ImgObsWrapper]"


@pytest.mark.parametrize(
    ("wrapper", "paid"), [(CLIP, 3), ("gymnasium.wrappers.NormalizeReward", 0)]
)
def test_the_score_is_counted_beneath_reward_wrappers(wrapper, paid):
    runs = run(f"{gym('Points', wrapper)} agent=sarsa steps=300")
    assert final(runs) == final(runs, "train/return") == [21]
    assert set(rl.load_episodes(runs)["return"]) == {21}
    for tag in "eval/agent_return", "train/agent_return":
        assert final(runs, tag) == [paid] or 0 == paid < final(runs, tag)[0] < 20


def test_what_the_agent_was_paid_is_logged_only_where_it_differs():
    assert (
        "eval/agent_return" not in train(f"{gym('Points', STACK)} agent=sarsa steps=9").points[-1]
    )


def test_an_episode_is_a_whole_game_whatever_lives_it_has():
    runs = run(f"{gym('Points', 'brought.Lives', steps=12)} agent=sarsa steps=120 eval.every=5")
    assert set(rl.load_scalars(runs).query("tag == 'eval/return'").value) == {84}
    assert rl.load_episodes(runs)[["return", "length"]].values.tolist() == [[84, 12]] * 10


def test_the_time_limit_counts_the_games_steps():
    words = f"{gym('Points', 'brought.Twice', steps=99)} env.max_steps=10 agent=sarsa steps=100"
    runs = run(words)
    assert final(runs) == [70] and set(rl.load_episodes(runs)["return"]) == {70}
    runs = run(f"{words} time_limit=false")
    assert final(runs) == [70] and set(rl.load_episodes(runs)["return"]) == {7 * 99}


def test_a_wrappers_own_time_limit_ends_the_game():
    limit = "{_target_:gymnasium.wrappers.TimeLimit,max_episode_steps:5}"
    runs = run(f"{gym('Points', limit, steps=99)} agent=sarsa steps=100")
    assert final(runs) == [35] and len(rl.load_episodes(runs)) == 20


def test_a_limit_of_minus_one_is_no_limit():
    words = "env=gym env.id=CartPole-v1 env.kwargs.max_episode_steps=-1 agent=random steps=1"
    training = train(words)
    assert training.points[-1]["eval/length"] > 8 and training.facts["max_steps"] == 10_000


@pytest.mark.parametrize(("steps", "truncates"), [(100, True), (3000, True), (3000, False)])
def test_a_task_that_ends_by_itself_is_left_to(steps, truncates):
    words = (
        f"{gym('Points', steps=steps, truncates=truncates)} agent=random steps=1 eval.episodes=1"
    )
    training = train(words)
    assert training.points[-1]["eval/length"] == steps
    assert not truncates or training.facts["max_steps"] == steps


@pytest.mark.parametrize(
    ("words", "limit"),
    [(f"{MINIGRID} {IMAGE_ONLY}", 100), ("env=gym env.id=ale_py:ALE/Pong-v5", 27_000)],
)
def test_packages_keep_their_own_limits(words, limit):
    if "ale_py" in words and sys.version_info >= (3, 15):
        pytest.importorskip("ale_py")
    training = start(f"{words} agent=random")
    assert training.facts["max_steps"] == limit <= training.task.max_steps


@pytest.mark.parametrize(
    "shown", ["unbounded", "loose", "understated", "parity", "float_parity", "wide_parity", "bits"]
)
def test_a_table_tells_apart_what_the_task_does(shown):
    words = f"{gym('Quiz', shown=shown)} agent=q_learning steps=6000 eval.episodes=200"
    assert train(words).points[-1]["eval/return"] == 1


def test_whole_numbers_in_a_box_are_states_and_a_network_still_sees_the_numbers():
    training = start(gym("Quiz", shown="parity"))
    state = training.env.source.encode(np.array([3, 7]))
    assert (training.task.spec.n_states, state) == (400, 67)
    assert np.allclose(training.agent.features.encode(np.array([[state]])), [[3 / 19, 7 / 19]])


@pytest.mark.parametrize("shown", ["camera", "large"])
def test_a_network_learns_from_numbers_of_any_size(shown):
    words = f"{gym('Quiz', shown=shown)} steps=3000 eval.episodes=200"
    assert train(words).points[-1]["eval/return"] == 1


@pytest.mark.parametrize(("shown", "least"), [("picture", 1), ("codes", 0.8)])
def test_pixels_and_small_codes_both_reach_about_one(shown, least):
    training = start(f"{gym('Quiz', shown=shown)} agent.backend=fused")
    assert least <= training.agent.features.encode(training.env.reset()[None]).max() <= 1


def test_stacked_pictures_get_the_conv_net():
    training = train(f"{gym('Quiz', STACK, shown='picture')} steps=700 agent.learning_starts=50")
    assert training.agent.net.program.layers[0]["outputs"] == 8 * 8 * 9 * 3 * 3  # its patches
    assert training.points[-1]["eval/return"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (gym("Quiz", "brought.Shrink", shown="bytes"), r"0\.11.*Box\(0, 255, \(2,\), uint8\)"),
        (gym("Quiz", "brought.Shrink", shown="codes"), r"\(10, 10, 3\), uint8\), cannot hold"),
        (gym("Quiz", shown="turned"), r"shape \(10, 10, 3\).*\(3, 10, 10\)"),
        (gym("Quiz", shown="sentence"), r"observation\['words'\].*FilterObservation"),
        (MINIGRID, r"'mission'\] is text.*" + re.escape(IMAGE_ONLY)),
        *((gym("Old", part=part), "old `gym` API") for part in ("signature", "reset", "step")),
        (gym("Classless"), "old `gym` API"),
        ("env=counter env._target_=brought.Points", "use env=gym"),
        ("env=gym env.id=Breakout-v9", "write MODULE:Breakout-v9"),
        ("env=two_state episodes=5 time_limit=false", "give steps=N"),
        ("env=gym env.id=probes:probe/Loop-v0 episodes=5 time_limit=false", "give steps=N"),
    ],
)
def test_what_cannot_work_is_refused_before_the_sweep(words, message):
    with pytest.raises(rl.InputError, match=message):
        run(f"{words} seed=0,1")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("task", "wrapper", "shape"),
    [
        ("brought:Quiz env.kwargs.shown=picture", "ResizeObservation,shape:[8,8]", (8, 8, 3)),
        ("brought:Quiz env.kwargs.shown=sentence", "FilterObservation,filter_keys:[cue]", ()),
        ("CartPole-v1", "TimeAwareObservation", (5,)),
        ("Pendulum-v1", "DiscretizeAction,bins:5", (3,)),
    ],
)
def test_gymnasiums_wrappers_work(task, wrapper, shape):
    wrappers = f"env.wrappers=[{{_target_:gymnasium.wrappers.{wrapper}}}]"
    training = train(f"env=gym env.id={task} {wrappers} steps=30 eval.episodes=1")
    assert training.task.spec.shape == shape and training.step == 30


def test_states_are_numbered_as_gymnasium_flattens_them():
    from rl.envs.spaces import describe

    spaces = gymnasium.spaces
    inner = spaces.Tuple([spaces.MultiBinary(2), spaces.Box(-2, 1, (2,), int)])
    space = spaces.Dict(a=spaces.Discrete(3, start=4), b=inner, seed=0)
    spec, encode = describe(space, 1, first_format=False)
    for _ in range(100):
        obs = space.sample()
        np.testing.assert_array_equal(spec.features[encode(obs)], spaces.flatten(space, obs))
