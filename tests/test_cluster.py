"""What a cluster needs, on Hydra's local stand-in for one."""

import pytest
from submitit.slurm.slurm import SlurmJob
from support import results, run, stop_after, tdlab, write

import rl
from rl import api
from rl.runner import cluster


def test_a_launcher_gives_the_same_runs():
    words = "run -m env=cliff agent=sarsa seed=range(6)"
    assert "Submitting 2 jobs" in tdlab(
        f"{words} hydra/launcher=submitit_local job_minutes=0.00045"
    )
    tdlab(f"{words} out=local")
    assert results("runs") == results("local")


def test_an_experiment_file_may_choose_the_launcher():
    overlay = "# @package _global_\ndefaults: [{override /hydra/launcher: submitit_local}]"
    write("conf/experiment/far.yaml", overlay)
    assert "Submitting 1 jobs" in tdlab("run -m -cd conf +experiment=far agent=random steps=1")
    assert list(rl.load_runs().status) == ["finished"]


def test_jobs_are_packed_within_an_arrays_limit():
    class Arm:
        seconds = 3600

    jobs = cluster.pack([(Arm, list(range(5000)))], 600)
    assert 500 < len(jobs) <= 1000
    assert [seed for job in jobs for _, seeds in job for seed in seeds] == list(range(5000))


def test_only_the_nodes_need_the_device(monkeypatch):
    sent = []
    monkeypatch.setattr(cluster, "run", lambda work, request: sent.extend(work))
    run("device=cuda:7 hydra/launcher=submitit_slurm")
    assert [(arm.config["device"], "torch" in arm.libraries) for arm, _ in sent] == [
        ("cuda:7", True)
    ]
    for words in "device=cuda:7", "device=abacus hydra/launcher=submitit_slurm":
        with pytest.raises(rl.InputError, match="device="):
            run(words)


def test_a_run_that_cannot_resume_is_not_requeued_for_ever(monkeypatch):
    def as_one_job(work, request):
        for arm, _ in work:
            arm.extra["submission"] = "one"
        api.sweep.run_here(work, 1, 30, single=True)

    monkeypatch.setattr(cluster, "run", as_one_job)
    words = "env=gym env.id=probes:probe/Forgetful-v0 agent=sarsa steps=900"
    for _ in range(3):
        stop_after(f"{words} hydra/launcher=submitit_slurm", 500, monkeypatch)
    with pytest.warns(rl.StoreWarning, match="timeout_min"):
        assert list(run(f"{words} hydra/launcher=submitit_slurm").status) == ["failed"]
    assert list(run(words).status) == ["finished"]


@pytest.mark.parametrize("state", ["SUSPENDED", "CONFIGURING", "RUNNING", "COMPLETED", "FAILED"])
def test_a_paused_job_is_waited_for(state, monkeypatch):
    monkeypatch.setattr(SlurmJob, "watcher", SlurmJob.watcher)
    cluster._wait_through_pauses()
    sacct = f"JobID|State|NodeList\n7|{state}|node"
    SlurmJob.watcher._info_dict.update(SlurmJob.watcher.read_info(sacct))
    assert SlurmJob.watcher.is_done("7", "cache") == (state in ("COMPLETED", "FAILED"))
