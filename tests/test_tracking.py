"""Finding runs, reusing them, scoring them again and starting from them."""

import math
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import final, results, run, start, stop_after, tdlab, write

import rl
from rl.cli import eval as eval_command
from rl.cli import listing_text
from rl.cli import runs as runs_command
from rl.runner import job

SMALL = "env=cliff agent=sarsa episodes=30 seed=0,1"


def test_ls_ranks_each_tasks_arms_by_any_metric(capsys):
    runs = run("env=cliff,windy agent=q_learning agent.lr=0,0.5,0.1 steps=30000 seed=0,1")
    means = rl.summarize(runs).set_index(["metric", "env", "arm"])["mean"].sort_index()
    for metric, pick in ("mean_return", "idxmax"), ("mean_regret", "idxmin"):
        top = rl.list_runs(sort=metric, top=1).set_index("task")
        for task in "cliff", "windy":
            assert top.arm[task] == getattr(means[metric, task], pick)()
            assert top[metric][task] == pytest.approx(means[metric, task, top.arm[task]])
    assert rl.list_runs().seconds.sum() == pytest.approx(runs.seconds.sum())
    runs_command.main(["ls", "env=cliff", "--seeds", "--top", "2"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6 and all(" -13 " in line for line in lines[2:4])
    with pytest.raises(rl.InputError, match="did you mean 'mean_return'"):
        rl.list_runs(sort="mean_reward")


def test_ls_shows_how_far_a_run_has_come_and_what_is_damaged(monkeypatch, capsys):
    stop_after("env=cliff agent=sarsa steps=1000", 400, monkeypatch)
    Path(run(SMALL).path[0], "episodes.bin").write_bytes(b"")
    runs_command.main(["ls"])
    text = capsys.readouterr().out
    assert "1 interrupted (at 40%)" in text and "1 damaged, 1 finished" in text


def test_diff_names_the_keys_and_the_files_that_differ():
    write("map.txt", "S.G")
    run("env=grid env.map=map.txt agent=sarsa steps=9 agent.lr=0.3 study=a")
    write("map.txt", "SG.")
    other = run("env=grid env.map=map.txt agent=sarsa steps=9 agent.lr=0.7 study=b seed=4")
    found = rl.diff("study=a", other.path[0]).set_index(["kind", "name"])
    assert {("config", "agent.lr"), ("config", "seed"), ("file", "env.map")} == set(found.index)
    assert list(found.loc["config", "agent.lr"]) == ["0.3", "0.7"]
    with pytest.raises(rl.InputError, match="several arms"):
        rl.diff("agent=sarsa", "study=a")


def test_notes_and_tags_are_kept_and_make_no_run_anew():
    first = run(f"{SMALL} 'note=a try, with commas: 50%' tags=[paper,v2]")
    assert set(first.note) == {"a try, with commas: 50%"}
    again = run(f"{SMALL} seed=1,2 tags=[draft]")
    assert again.path[0] == first.path[1] and again.time[0] == first.time[1]
    assert list(rl.load_runs("runs", "tags=draft").seed) == [1, 2]
    assert list(rl.load_runs("runs", "tags=[v2,paper]").seed) == [0]
    assert list(rl.load_runs("runs", "tags=v2,draft").seed) == [0, 1, 2]
    assert list(rl.load_runs("runs", "note=a try, with commas: 50%").seed) == [0, 1]
    runs_command.main(["label", "seed=0", "--tags", "x,y", "--note", "later"])
    assert rl.load_runs().loc[0, ["note", "tags"]].tolist() == ["later", ["x", "y"]]
    runs_command.main(["rm", "--yes"])
    assert not list(Path("runs").rglob("seed_*"))


def test_another_studys_run_is_not_trained_again_and_outlives_it(monkeypatch):
    run(f"{SMALL} seed=0,1,2 out=straight")
    run(f"{SMALL} study=a")
    assert "to be copied: 2" in tdlab(f"run -m {SMALL} seed=0,1,2 study=b --dry-run")
    trained, attempt = [], job._attempt
    monkeypatch.setattr(job, "_attempt", lambda *x: trained.append(x[1]) or attempt(*x))
    runs = run(f"{SMALL} seed=0,1,2 study=b")
    assert trained == [2]
    shutil.rmtree("runs/a")
    assert results("runs") == results("straight") and set(rl.load_runs().status) == {"finished"}
    assert rl.load_agent(runs.path[0]).q_table().any()


def test_a_damaged_or_different_run_is_not_reused(capsys):
    Path(run(f"{SMALL} study=a").path[0], "agent.npz").write_bytes(b"junk")
    run(f"{SMALL} study=c agent.lr=0.25")
    assert "copied" not in capsys.readouterr().err
    assert set(run(f"{SMALL} study=b").status) == {"finished"}
    assert "copied from a: 1" in capsys.readouterr().err


@pytest.mark.parametrize("task", ["env=frozen_lake", "env=gym env.id=Taxi-v4 eval.every=1e9"])
def test_as_many_episodes_give_a_runs_final_score_again(task):
    runs = run(f"{task} agent=q_learning steps=4000 seed=0,1 workers=1")
    assert list(rl.evaluate(episodes=10)["return"]) == pytest.approx(final(runs))


def test_an_evaluation_on_a_changed_task_is_stored_and_reported(capsys):
    run("env=corridor agent=q_learning,sarsa seed=0,1")
    before = results("runs")
    eval_command.main(["--set", "env.goal_reward=7", "env.step_reward=-1", "--episodes", "3"])
    name = "return goal_reward=7 step_reward=-1 episodes=3"
    assert name in capsys.readouterr().out and results("runs") == before
    assert list(rl.summarize("runs").query("metric == @name")["mean"]) == [3, 3]  # 7 − 4
    assert list(rl.list_runs(sort=name)[name]) == [3, 3]


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("env.layout=S.G", "other observations"),
        ("agent.lr=1", "only keys that change the task"),
        ("env.goal_rewar=2", "did you mean"),
        ("env.goal_reward=1,2", "one value"),
    ],
)
def test_an_evaluation_that_cannot_be_made_is_refused(word, cause):
    run("env=corridor agent=sarsa steps=9")
    with pytest.raises(rl.InputError, match=cause):
        rl.evaluate(set=word)
    assert not list(Path("runs").rglob("extras.json"))


@pytest.mark.parametrize(
    ("words", "theirs"),
    [
        (
            "env=cartpole env.gravity=20 env.force=4 env.cart_mass=2 env.pole_mass=0.5 "
            "env.pole_length=3",
            {"gravity": 20, "force_mag": 4, "masspole": 0.5, "total_mass": 2.5, "length": 1.5}
            | {"polemass_length": 0.75},
        ),
        ("env=mountain_car env.gravity=0.004 env.force=0.003", {"gravity": 0.004, "force": 0.003}),
        ("env=acrobot env.torque=2.5", {"AVAIL_TORQUE": [-2.5, 0, 2.5]}),
    ],
)
def test_the_control_tasks_constants_act_as_gymnasiums(words, theirs, interpreted):
    env = start(f"{words} agent=random").env
    twin = gymnasium.make(env.twin).unwrapped
    twin.reset(), env.reset()
    vars(twin).update(theirs, state=env.state.copy())
    for action in 0, 1, 0, 0:
        np.testing.assert_allclose(env.step(action)[0], twin.step(action)[0], atol=1e-6)


def test_acrobot_hangs_still_without_gravity(interpreted):
    env = start("env=acrobot env.gravity=0 agent=random").env
    env.state[:] = 1, 0.5, 0, 0
    assert env.step(1)[0][0] == pytest.approx(math.cos(1))


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((x, x) for x in ("sarsa", "double_q", "pqn", "c51")),
        ("double_q", "sarsa_lambda"),
        ("q_learning", "double_q"),
        ("dqn", "dqn agent.backend=torch"),
        pytest.param("dqn agent.backend=torch", "dqn", marks=pytest.mark.slow),
        ("pqn", "dqn agent.layer_norm=true"),
    ],
)
def test_each_seed_starts_from_its_namesake(old, new):
    early = "agent.learning_starts=0" * (old.split()[0] in ("dqn", "c51"))
    shared = "env=corridor eval.every=1e9 eval.episodes=1 seed=0,1 workers=1"
    first = run(f"{shared} agent={old} {early} steps=200 study=pre")
    second = run(f"{shared} agent={new} steps=1 agent.lr=0 init_from=study=pre")
    tables = [[rl.load_agent(path).q_table() for path in x.path] for x in (first, second)]
    np.testing.assert_allclose(tables[1], tables[0], atol=1e-5)
    assert not np.allclose(*tables[0])


def test_the_target_network_starts_from_the_stored_weights_too():
    stored = rl.load_agent(run("env=corridor steps=300 study=pre").path[0]).agent.net.weights
    request = rl.api.request_from(["env=corridor", "init_from=study=pre"], [])
    arm = rl.api.carry_out(request, "", dry_run=True)[0].plan[0].arm
    np.testing.assert_array_equal(job.begin(arm, 0, None).agent.target.weights, stored)


def test_the_start_is_part_of_a_runs_identity(monkeypatch):
    words = "env=cliff agent=sarsa steps=600 seed=0"
    run(f"{words} agent.lr=0.1 study=pre tags=[start]")
    first = run(f"{words} init_from=tags=start")
    assert first.arm_id[0] != run(words).arm_id[0]
    assert run(f"{words} init_from=tags=start").time[0] == first.time[0]
    rl.label("runs", "study=pre", tags=[])
    other = run(f"{words} agent.lr=0.9 study=pre tags=[start]")
    second = run(f"{words} init_from=tags=start")
    assert second.version[0] != first.version[0]
    stop_after(f"{words} 'init_from={other.path[0]}' out=resumed", 300, monkeypatch)
    run(f"{words} 'init_from={other.path[0]}' out=resumed")
    assert list(results("resumed").values()) == list(results(second.path[0]).values())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("seed=3", "no finished run of seed 3"),
        ("agent.hidden=[9]", "its layers are"),
        ("agent.activation=tanh", "other values"),
        ("agent=sarsa", "another kind of agent"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(words, cause):
    run("env=corridor steps=9 study=pre")
    with pytest.raises(rl.InputError, match=cause):
        run(f"env=corridor init_from=study=pre {words}")
    assert not Path("runs/default").exists()


def test_an_evaluations_name_means_one_thing():
    run("env=corridor agent=sarsa,q_learning steps=9")
    rl.evaluate("runs", "agent=sarsa", set="env.goal_reward=5", name="hard", episodes=1)
    for name, cause in ("hard", "another evaluation"), ("final_return", "own"), ("arm", "own"):
        with pytest.raises(rl.InputError, match=cause):
            rl.evaluate("runs", "agent=q_learning", set="env.goal_reward=9", name=name, episodes=1)


def test_ls_never_ranks_two_tasks_together():
    for study, reward in ("a", 1), ("b", 50):
        run(f"env=corridor agent=sarsa study={study} env.goal_reward={reward} tags=[1.10]")
    assert list(rl.list_runs("runs", "tags=1.10", top=1).study) == ["a", "b"]
    with pytest.raises(rl.InputError, match="names no tag"):
        runs_command.main(["rm", "tags=", "--yes"])


def test_a_sweep_over_starts_can_be_repeated():
    words = "env=corridor agent=sarsa steps=9"
    for study in "default", "copies":
        run(f"{words} agent.lr=0.3,0.5 study={study}")
    starts = f"""{words} agent.lr=0.3 'init_from="agent.lr=0.3","agent.lr=0.5"'"""
    assert list(run(starts).time) == list(run(starts).time)


def test_rounding_error_is_not_printed_as_a_score():
    assert listing_text.of_values([0.3 - 0.1 - 0.2, 0.0]) == "0 ± 0"
    assert listing_text.of_values([1e-9, 3e-9]) == "2e-09 ± 1.41e-09"
