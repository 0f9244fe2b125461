"""With no setting changed, agents learn an ordinary task of the user's own."""

from pathlib import Path

import numpy as np
import pytest
from support import CUSTOM, TABULAR, choices, final, run, start, tdlab, train, write

import rl
from scripts.maps import maze, room


@pytest.mark.parametrize("agent", TABULAR)
@pytest.mark.parametrize(
    ("layout", "reward"), [(room(15), 1), (room(12), 0.1), (maze(21, 7), 0.01), (maze(9, 3), 100)]
)
def test_tables_solve_rooms_and_mazes(agent, layout, reward):
    Path("map.txt").write_text(layout)
    point = train(f"env=grid env.map=map.txt env.goal_reward={reward} agent={agent}").points[-1]
    assert point["eval/return"] == pytest.approx(reward) and point["exact/regret"] == 0


@pytest.mark.parametrize("agent", ["q_learning", "sarsa", "expected_sarsa", "sarsa_lambda"])
def test_pits_do_not_teach_standing_still(agent):
    Path("map.txt").write_text("S..X....\n.X....X.\n...X....\nX.....X.\n..X.X...\n......XG")
    words = f"env=grid env.map=map.txt env.goal_reward=0.01 agent={agent}"
    assert train(words).points[-1]["eval/return"] == pytest.approx(0.01)


@pytest.mark.slow
def test_taxi_earns_about_eight():
    point = train("env=gym env.id=Taxi-v4 agent=q_learning eval.episodes=200").points[-1]
    assert point["eval/return"] == pytest.approx(7.93, abs=0.6)


@pytest.mark.parametrize("agent", ["dqn", "dyna_q"])
@pytest.mark.parametrize(
    ("id", "name"),
    [("MountainCar-v0", "mountain_car"), ("CartPole-v1", "cartpole"), ("CliffWalking-v1", "cliff")],
)
def test_an_id_gets_the_settings_of_its_twin(agent, id, name):
    ours, theirs = (f"{env} agent={agent}" for env in (f"env={name}", f"env=gym env.id={id}"))
    a, b = (choices(words)[0].config for words in (ours, theirs))
    assert a | {"env": a["env"]["gamma"]} == b | {"env": b["env"]["gamma"]}
    a, b = start(ours), start(theirs)
    np.testing.assert_array_equal(a.task.spec.bounds(), b.task.spec.bounds())
    assert {key: a.facts[key] for key in b.facts} == pytest.approx(b.facts)


@pytest.mark.slow
def test_mountain_car_is_learned_through_gymnasium():
    assert train("env=gym env.id=MountainCar-v0").points[-1]["eval/return"] > -160


@pytest.mark.parametrize(
    ("units", "normalized"),
    [
        ("scale:[1,1]", False),
        ("scale:[1,0.07]", True),
        ("scale:[1,8]", True),
        ("shift:5", True),
        ("slack:10", False),  # which would squeeze the values into a tenth
        ("scale:[8,8],slack:3", False),  # likewise into a third, though its bounds are large
        ("scale:[30,30],slack:1.9", True),
        ("scale:[8,0.07],slack:3", True),
        ("shift:15,slack:3", True),
    ],
)
def test_a_network_gets_normalized_values_where_that_evens_them_out(units, normalized):
    arms = choices(f"env=gym env.id=scaled:Dock +env.kwargs={{{units}}} agent=dqn,pqn")
    assert [arm.config["agent"]["normalize"] for arm in arms] == [normalized] * 2


@pytest.mark.parametrize(
    ("id", "wrapper", "normalized"),
    [
        ("Acrobot-v1", "RecordEpisodeStatistics", False),  # where it would cost 300 in return
        ("Acrobot-v1", "TimeAwareObservation", True),
        ("CartPole-v1", "TimeAwareObservation", True),
    ],
)
def test_a_twin_is_normalized_if_its_wrappers_call_for_it(id, wrapper, normalized):
    (arm,) = choices(f"env=gym env.id={id} env.wrappers=[gymnasium.wrappers.{wrapper}] agent=pqn")
    assert (arm.config["agent"]["normalize"], arm.config["agent"]["n_envs"]) == (normalized, 32)


@pytest.mark.parametrize("kwargs", ["top:1.0", "top:inf", "codes:8"])
def test_normalizing_neither_blows_up_a_faint_signal_nor_shifts_codes(kwargs):
    features = start(
        f"env=gym env.id=scaled:Beacon +env.kwargs={{{kwargs}}}", compile=False
    ).agent.features
    assert features.scale.max() <= 2 and not (kwargs == "codes:8" and features.centre.any())


def test_a_signal_that_grows_far_past_what_the_trial_saw_does_not_swamp_the_network():
    words = "env=gym env.id=scaled:Beacon env.kwargs.top=inf agent.normalize=true"
    features = start(words, compile=False).agent.features
    signals = [-1, 1.1e-7, 1e-3, 1]  # the trial saw 1e-8 to 21e-8
    x = features.encode(np.float32([[0.5, signal] for signal in signals]))[:, 1]
    assert abs(x[1]) < 0.1 and abs(x).max() < 30 and (np.diff(x) > 1).all()


def test_declared_bounds_scale_a_value_linearly_however_far_it_goes():
    """As in 0.1.0, whose stored agents rely on it."""
    words = "env=gym env.id=scaled:Beacon agent.normalize=true"
    features = start(words, compile=False).agent.features
    assert features.encode(np.float32([[50, 50]])).tolist() == [[99, 99]]


@pytest.mark.parametrize("cost", [0.001, 1000])
def test_a_task_in_awkward_units_is_learned(cost):
    words = f"env=gym env.id=scaled:Dock +env.kwargs={{shift:5,cost:{cost}}} steps=20000"
    training = train(f"{words} eval.episodes=30")
    assert training.points[-1]["eval/return"] / cost > -25  # the time limit is 100
    # Speeding up and braking for n steps each covers 0.007 n², so 0.4 takes about 15 steps.
    value = training.agent.q_values(np.float32([5.5, 5])).max()
    assert value / cost == pytest.approx(-(1 - 0.99**15) / 0.01, rel=0.25)


@pytest.mark.parametrize(
    ("rewards", "scale"),
    [
        ("env.goal_reward=300 env.pit_reward=-500", 0.003),
        ("env.goal_reward=0.01 env.pit_reward=-0.02", 50),
        ("env.goal_reward=1 env.pit_reward=-100", 1),
        ("env.step_reward=-0.001", 1),
        ("env.step_reward=-1 env.goal_reward=1000", 1),
    ],
)
def test_a_network_learns_rewards_at_a_size_that_suits_it(rewards, scale):
    write("map.txt", "SXX\n..G")
    arms = choices(f"env=grid env.map=map.txt {rewards} agent=dqn,pqn")
    assert [arm.config["agent"]["reward_scale"] for arm in arms] == [scale] * 2


def test_noise_rounding_and_infinities_give_no_absurd_reward_scale():
    write("m.yaml", "start: a\nstates: {a: {x: {next: b, reward: 0.001, noise: 1}}, b: }")
    docks = (f"env=gym env.id=scaled:Dock +env.kwargs.cost={x}" for x in ("1e-17", "inf"))
    for task in "env=mdp env.file=m.yaml", *docks:
        assert choices(task)[0].config["agent"]["reward_scale"] == 1


def test_a_run_keeps_the_reward_scale_of_the_agent_that_it_starts_from(interpreted):
    write("map.txt", "S.G")
    words = "env=grid env.map=map.txt steps=1 eval.episodes=1 agent.lr=0 env.goal_reward="
    runs = run(f"{words}100 study=pre"), run(f"{words}1 init_from=study=pre")
    assert [each["agent.reward_scale"][0] for each in runs] == [0.01, 0.01]
    np.testing.assert_array_equal(*(rl.load_agent(each.path[0]).q_table() for each in runs))
    assert list(rl.verify("runs", "study=default").result) == ["current"]


def test_a_twins_reward_scale_follows_its_wrappers():
    clip = "{_target_:gymnasium.wrappers.ClipReward,min_reward:0,max_reward:0.01}"
    arms = choices(f"env=gym env.id=CartPole-v1 env.wrappers=[{clip}] agent=dqn,pqn")
    assert [arm.config["agent"]["reward_scale"] for arm in arms] == [100, 10]


def test_dyna_q_models_a_random_task():
    runs = run("env=frozen_lake agent=dyna_q agent.model=counts,last seed=range(5) eval.every=1e9")
    regrets = np.reshape(final(runs, "exact/regret"), (2, 5)).mean(axis=1)
    assert regrets[0] < 0.01 and regrets[1] > 0.1


def test_whatever_the_user_wrote_outranks_what_follows_from_the_task():
    Path("map.txt").write_text(room(15))
    for group, text in {
        "agent": "defaults: [sarsa, _self_]\nlr: 0.2",
        "experiment": "# @package _global_\nagent: {initial_value: 0.0}",
    }.items():
        Path(f"conf/{group}").mkdir(parents=True)
        Path(f"conf/{group}/mine.yaml").write_text(text)
    words = "env=grid env.map=map.txt agent=mine +experiment=mine agent.epsilon.end=0.3 episodes=1"
    row = run(words, "conf").iloc[0]
    assert [row[f"agent.{key}"] for key in ("lr", "initial_value", "epsilon.end")] == [0.2, 0, 0.3]
    assert (row["agent.lr_scale.end"], row["steps"]) == (0, None)


def test_an_edited_map_supersedes_its_runs_though_the_defaults_change():
    for side in 3, 15:
        Path("map.txt").write_text(room(side))
        run("env=grid env.map=map.txt agent=sarsa eval.every=1e9")
    assert list(rl.load_runs().steps) == [500_000]


EDITED = """
import gymnasium as gym, numpy as np
class Task(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(2), {space}
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {{}}
    def step(self, action):
        return self.observation_space.sample(), {reward}, True, False, {{}}
gym.register("Edited-v0", Task)
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_an_arm_stays_the_same_arm_when_an_edit_makes_its_task_another_kind():
    def arms(words):
        request = rl.api.request_from(f"env=gym env.id=edited:Edited-v0 {words}".split(), [])
        return [entry.arm for entry in rl.api.carry_out(request, "", dry_run=True)[0].plan]

    keys, settings = set(), set()
    for space, reward in [
        ("Discrete(3)", "1.0"),
        ("Discrete(3)", "self.np_random.random()"),
        ("Box(-1, 1, (2,))", "1.0"),
        ("Box(-99, 99, (2,))", "50.0"),
        ("Box(0, 9, (8, 8, 1), np.uint8)", "1.0"),
    ]:
        write("edited.py", EDITED.format(space=f"gym.spaces.{space}", reward=reward))
        found = arms("agent=dqn,pqn,double_q")
        keys |= {arm.key for arm in found}
        settings.add(repr([arm.config["agent"] for arm in found]))
    assert (len(keys), len(settings)) == (3, 5)
    assert arms("agent.lr=0.001")[0].key not in keys  # DQN's own default, but not this task's


def test_the_closing_table_names_arms_that_learned_nothing():
    lines = tdlab("run -m env=cartpole agent=dqn steps=400,8000 seed=0,1,2").splitlines()
    noted = [line for line in lines if "not clearly better than untrained" in line]
    assert len(noted) == 1 and "steps=400" in noted[0]
    assert "untrained" in tdlab(f"run --config-dir {CUSTOM} env=maze agent=sarsa agent.lr=0")
    assert "untrained" not in tdlab("run -m env=maze,two_state agent=sarsa")


@pytest.mark.slow
def test_dqn_takes_the_shortest_path_in_minigrid():
    task = "env.id=minigrid:MiniGrid-Empty-5x5-v0 env.wrappers=[minigrid.wrappers.ImgObsWrapper]"
    runs = run(f"env=gym {task} seed=0,1 eval.every=1e9 eval.episodes=1")
    # Five steps pay 0.955, and six 0.946, which another processor's rounding may lead to.
    assert final(runs) == pytest.approx([0.955] * 2, abs=0.01)
