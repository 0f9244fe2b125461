import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest
from support import CUSTOM, launch, results, run, stamps, stop_after, tdlab, train, wait_for, write

import rl

OWN = f"--config-dir {CUSTOM}"


def test_a_seed_gives_the_same_run_alone_in_a_sweep_and_on_workers(monkeypatch):
    words = "agent=dqn,sarsa steps=600"
    run(f"{words} seed=2 out=alone")
    monkeypatch.setattr("rl.runner.sweep.QUICK_SECONDS", 0)
    run(f"{words} seed=0,1,2 workers=2 out=swept")
    alone, swept = results("alone"), results("swept")
    assert alone.items() <= swept.items()
    assert len({data[1] for _, data in swept.values()}) == 6


@pytest.mark.parametrize(
    "words",
    [
        "env=frozen_lake agent=double_q",
        "env=cartpole",
        "env=gym env.id=probes:probe/Forgetful-v0 agent=sarsa",
    ],
)
def test_logging_and_evaluation_change_no_result(words):
    a, b = (run(f"{words} steps=900 {rates}") for rates in ("", "eval.every=77 log.every=13"))
    for name in "agent.npz", "episodes.bin":
        assert Path(a.path[0], name).read_bytes() == Path(b.path[0], name).read_bytes()
    finals = [rl.load_scalars(runs).query("tag == 'eval/return'").value.iloc[-1] for runs in (a, b)]
    assert finals[0] == finals[1]


@pytest.mark.parametrize(
    ("words", "saveable"),
    [
        ("env=frozen_lake agent=sarsa_lambda", True),
        ("env=cartpole agent.prioritized=true agent.n_step=3", True),
        ("env=cartpole agent.backend=torch", True),
        ("env=gym env.id=Taxi-v4 agent=dyna_q", True),
        ("env=gym env.id=probes:probe/Forgetful-v0 agent=sarsa", False),
    ],
)
def test_a_stopped_run_resumes_exactly(words, saveable, monkeypatch):
    words += " steps=900 eval.every=300 log.every=10 eval.episodes=1"
    run(f"{words} out=unbroken")
    stop_after(words, 755, monkeypatch)
    assert list(rl.load_runs().status) == ["interrupted"]
    assert 0 < rl.load_scalars().step.max() < 900
    assert bool(list(Path("runs").rglob("checkpoint.pkl"))) == saveable
    run(words)
    assert results("runs") == results("unbroken")
    assert not list(Path("runs").rglob("checkpoint.pkl"))


@pytest.mark.slow
def test_kills_at_random_moments_change_nothing():
    command, rng = f"run -m {OWN} sweep=mixed workers=2", random.Random(0)
    tdlab(f"{command} out=unbroken")
    for _ in range(3):
        began, sweep = time.time(), launch(command, start_new_session=True)

        def saved(sweep=sweep, began=began):
            folders = (path.stat().st_mtime for path in Path("runs").glob("*/*/seed_*"))
            return sweep.poll() is not None or max(folders, default=0) > began

        wait_for(saved)
        time.sleep(rng.uniform(0, 1))
        if sweep.poll() is None:
            os.killpg(sweep.pid, signal.SIGKILL)
        sweep.wait()
    tdlab(command)
    assert results("runs") == results("unbroken")


@pytest.mark.parametrize("seeds", ["0", "0,1"])
def test_ctrl_c_leaves_resumable_runs_and_no_worker(seeds, request):
    sweep = launch(
        f"run -m env=cliff agent=sarsa steps=1e9 seed={seeds} workers=2",
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` ignores it
    )
    request.addfinalizer(sweep.kill)
    wait_for(lambda: len(stamps()) == len(seeds.split(",")))
    assert set(rl.load_runs().status) == {"running"}
    os.killpg(sweep.pid, signal.SIGINT)
    assert sweep.wait(60) == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(sweep.pid, 0)
    runs = rl.load_runs()
    assert set(runs.status) == {"interrupted"}
    assert all(Path(path, "checkpoint.pkl").exists() for path in runs.path)


def test_a_run_that_cannot_be_stored_does_not_undo_those_before_it(monkeypatch):
    monkeypatch.setattr("rl.runner.job.GROUP_SECONDS", 1e9)
    write(Path(run("agent=sarsa steps=100 seed=99").path[0]).with_name("seed_5"), "in the way")
    with pytest.raises(rl.RunError, match="seed_5"):
        run("agent=sarsa steps=100 seed=range(8)")
    assert sorted(rl.load_runs("runs", "status=finished").seed) == [0, 1, 2, 3, 4, 99]


CRASH = """
import os
from rl.runner import job

begin, job.GROUP_SECONDS = job.begin, 1e9
job.begin = lambda arm, seed, *a, **k: os._exit(9) if seed == 3 else begin(arm, seed, *a, **k)
"""


def test_a_crash_among_brief_runs_fails_only_the_run_that_crashed(monkeypatch):
    write("site/sitecustomize.py", CRASH)
    monkeypatch.syspath_prepend("site")  # which the workers inherit
    monkeypatch.setattr("rl.runner.sweep.QUICK_SECONDS", 0)
    with pytest.warns(rl.StoreWarning, match="status 9"):
        runs = run("agent=sarsa steps=100 seed=range(12) workers=1")
    assert runs.query("status != 'finished'").seed.tolist() == [3]


def test_only_missing_runs_are_made():
    tdlab("run -m agent=q_learning,sarsa seed=0,1")
    before = stamps()
    assert "To run: 2 of 6" in tdlab("run -m agent=q_learning,sarsa seed=0,1,2 --dry-run")
    assert "2 trained now" in tdlab("run -m agent=q_learning,sarsa seed=0,1,2 workers=1")
    assert before.items() < stamps().items()


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "the wheel fell off"), ("kill", "signal 9")]
)
def test_a_failure_costs_one_run_and_is_tried_again(fault, cause):
    command = f"run -m {OWN} env=faulty env.fault={fault} agent=sarsa seed=range(4) workers=1"
    output = tdlab(command, status=1)
    assert "seed 1, 2" in output and cause in output and "Traceback (most" not in output
    assert "2 trained now, 0 already done, 2 not finished" in output
    assert list(rl.load_runs().status) == ["finished", "failed", "failed", "finished"]
    assert cause in tdlab("runs show seed=2")
    Path("mended").touch()
    assert "2 trained now" in tdlab(command)


DIARY = """
import atexit, sys, time
import gymnasium as gym
SHARED = open("shared.log", "a")
if "worker" in sys.argv[0]:
    atexit.register(time.sleep, 2)
class Diary(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        SHARED.write("x")
        with open("truth.log", "a") as file:
            file.write("x")
        return 0, 1.0, True, False, {}
gym.register("Diary-v0", Diary)
"""


def test_what_a_task_writes_to_a_file_that_it_never_closes_is_kept():
    write("diary.py", DIARY)
    tdlab("run -m env=gym env.id=diary:Diary-v0 agent=random steps=9 eval.every=9 seed=0,1")
    assert Path("shared.log").read_text() == Path("truth.log").read_text()


def test_divergence_is_a_result():
    command = (
        f"run -m {OWN} env=faulty env.fault=nan agent=dqn,sarsa agent.learning_starts=0 seed=0,1"
    )
    assert "diverged" in tdlab(command)
    assert list(rl.load_runs().status) == ["finished", "diverged"] * 2
    assert "0 trained now" in tdlab(command)
    with pytest.raises(FloatingPointError):
        train("env=cartpole agent.lr=1e20 steps=1000")


def test_two_sweeps_share_one_folder():
    command = "run -m env=cliff agent=sarsa seed=range(150)"
    sweeps = [launch(command) for _ in range(2)]
    assert [sweep.wait(200) for sweep in sweeps] == [0, 0]
    tdlab(f"{command} out=alone")
    assert results("runs") == results("alone")
    assert len(list(Path("runs").rglob("*tfevents*"))) == 150


@pytest.mark.parametrize("seeds", ["0", pytest.param("range(40)", marks=pytest.mark.slow)])
def test_a_full_disk_is_a_clear_error_and_finishes_nothing(seeds):
    command = f"run -m env=cliff agent=sarsa steps=1e6 seed={seeds}"
    tdlab("run env=cliff agent=sarsa out=compiled")
    output = tdlab(
        command, 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
    )
    assert "cannot write runs" in output and "Traceback" not in output
    assert "finished" not in set(rl.load_runs().status)
    tdlab(command)
    tdlab(f"{command} out=unbroken")
    assert results("runs") == results("unbroken")


@pytest.mark.slow
def test_many_runs_need_few_open_files():
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))}
    tdlab("run -m env=student agent=sarsa steps=100 seed=range(300)", **limit)
    tdlab("analyze", **limit)
    assert ",final_return,300," in Path("reports/default/summary.csv").read_text()


def test_the_printed_filter_selects_just_that_sweep():
    tdlab("run -m agent=q_learning,sarsa seed=0,1")
    filters = tdlab("run -m agent=sarsa seed=1,2").split("analyze runs")[1].split()
    assert rl.load_runs("runs", *filters)[["agent", "seed"]].values.tolist() == [
        ["sarsa", 1],
        ["sarsa", 2],
    ]


def test_runs_are_removed_only_after_a_yes():
    run("agent=dqn,sarsa steps=10 seed=0,1")
    tdlab("runs rm agent.replay=true", status=1, input="\n")
    assert "2 finished" in tdlab("runs ls agent=dqn")
    tdlab("runs rm agent.replay=True", input="y\n")
    assert list(rl.load_runs().agent) == ["sarsa", "sarsa"]
