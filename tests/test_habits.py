"""Habits of users' tasks that a short look at one seed would miss."""

import numpy as np
import pytest
from support import final, gym, results, run

import rl

QUICK = "agent=q_learning eval.every=1e9"


def habit(id, *wrappers, **kwargs):
    return gym(id, *wrappers, **kwargs).replace("brought:", "habits:")


def test_a_default_seed_in_reset_does_not_repeat_one_episode():
    agent = rl.load_agent(run(f"{habit('DefaultSeed')} {QUICK} steps=400").path[0])
    assert [agent.act(card) for card in range(4)] == [0, 1, 2, 3]


def test_a_wrapper_that_reads_the_task_is_not_taken_for_statistics():
    for path in run(f"{habit('FaceDown', 'habits.Peek')} {QUICK} steps=400 seed=0,1,2").path:
        assert [rl.load_agent(path).act(card) for card in range(4)] == [0, 1, 2, 3]


def test_a_layout_from_the_seeded_reset_survives_an_unpicklable_attribute():
    assert final(run(f"{habit('DealtOnce')} {QUICK} steps=200 seed=range(6)")) == [1] * 6


def test_evaluations_of_a_class_with_slots_draw_afresh():
    returns = rl.load_scalars(run("env=slotted agent=random")).query("tag == 'eval/return'").value
    assert returns.nunique() == 11


def test_a_shared_counter_is_refused_only_if_the_task_reads_it():
    with pytest.raises(rl.InputError, match="share `episodes`"):
        run(f"{habit('Curriculum')} {QUICK}")
    assert final(run(f"{habit('Counted')} {QUICK} steps=100")) == [1]


def test_chance_that_the_trial_never_meets_is_seeded_too():
    for out in "ab":
        runs = run(f"{habit('Hall')} {QUICK} steps=20000 out={out}")
    assert (rl.load_episodes(runs)["return"] % 1 != 0).any() and results("a") == results("b")


def test_the_score_is_fresh_when_a_wrapper_spares_the_game_some_steps():
    episodes = rl.load_episodes(run(f"{habit('Hall', 'habits.Bump')} agent=random steps=1200"))
    assert episodes["return"].between(-60, -20).all() and episodes["return"].nunique() > 3


def test_a_table_that_omits_a_truncation_is_not_exact():
    with pytest.raises(rl.InputError, match="truncates an episode in state 14"):
        rl.solve("env=gym", "env.id=FrozenLake-v1", "env.wrappers=[habits.OutOfBounds]")


def test_a_policy_may_give_a_gymnasium_tasks_actions_as_numbers():
    words = "env=gym", "env.id=FrozenLake-v1", "env.kwargs.is_slippery=false"
    down_or_right = dict.fromkeys(range(16), 1) | dict.fromkeys([8, 13, 14], 2)
    assert rl.solve(*words, policy=down_or_right).start_value == pytest.approx(0.99**5)


def test_true_bounds_stand_though_random_play_ends_early():
    assert final(run(f"{habit('Stages')} {QUICK} agent.bins=2 agent.epsilon=0.01")) == [200]


@pytest.mark.parametrize("blinded", [False, True])
def test_each_seeds_task_is_binned_by_its_own_range(blinded):
    runs = run(f"{habit('Offset', blinded=blinded)} {QUICK} steps=500 seed=range(4)")
    assert final(runs) == [1] * 4
    agent = rl.load_agent(runs.path[3])
    zero = agent.task.boundary.source.core.zero
    assert [agent.act(np.float32([zero + x])) for x in (-0.7, 0.7)] == [0, 1]


def test_the_defaults_reach_what_only_persistence_finds():
    assert final(run(f"{habit('CashIn')} {QUICK} seed=0,1")) == [30, 30]


def test_a_mask_in_a_flattened_observation_is_obeyed():
    words = habit("Trap", "gymnasium.wrappers.FlattenObservation", where="obs")
    assert final(run(f"{words} {QUICK} steps=100")) == [1]


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"where": "step"}, "its reset none"),
        ({"where": "info", "allowed": 0, "forbidden": "-inf"}, "no legal action"),
        ({"where": "info", "forbidden": -1}, "give 1 for each legal action"),
    ],
)
def test_a_mask_that_would_be_misread_is_refused(kwargs, message):
    with pytest.raises(rl.InputError, match=message):
        run(f"{habit('Trap', **kwargs)} {QUICK}")
