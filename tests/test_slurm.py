"""A real one-node Slurm, started in a temporary folder and bound to loopback."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import launch, results, tdlab, wait_for

pytestmark = pytest.mark.slurm


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def slurm(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        home, host = Path(name), socket.gethostname().split(".")[0]
        home.chmod(0o755)
        (home / "key").write_bytes(os.urandom(128))
        (home / "key").chmod(0o400)
        (home / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort=16817
            SlurmdPort=16818
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            AuthInfo=socket={home}/munge.socket,cred_expire=5
            StateSaveLocation={home}/state
            SlurmdSpoolDir={home}/spool
            SlurmctldPidFile={home}/slurmctld.pid
            SlurmdPidFile={home}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            NodeName={host} NodeAddr=127.0.0.1 CPUs=2
            PartitionName=main Nodes={host} Default=YES State=UP
        """)
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        paths = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        daemons = [
            subprocess.Popen(
                ["munged", "-F", "-f", *(f"--{k}={home / v}" for k, v in paths.items())]
            )
        ]
        try:
            wait_for((home / "munge.socket").exists, 20)
            daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
            wait_for(lambda: "idle" in ask("sinfo", "-h"), 60)
            yield
        finally:
            ask("scancel", "--partition=main")
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_an_array_job_resumes_after_preemption(slurm):
    words = "run -m env=cartpole steps=200000 seed=0,1"
    tdlab(f"{words} out=unbroken")
    sweep = launch(f"{words} hydra/launcher=submitit_slurm job_minutes=0.01")
    wait_for(lambda: len(list(Path("runs").rglob("run.json"))) == 2)
    jobs = ask("squeue", "-h", "-o", "%i").split()
    assert len(jobs) == 2 and all("_" in job for job in jobs)
    subprocess.run(["scontrol", "requeue", jobs[0]], check=True)  # what preemption does
    wait_for(lambda: list(Path("runs").rglob("checkpoint.pkl")))
    wait_for(lambda: "PENDING" in ask("squeue", "-h", "-j", jobs[0], "-o", "%T"))
    subprocess.run(["scontrol", "update", f"JobId={jobs[0]}", "StartTime=now"], check=True)
    assert sweep.wait(400) == 0
    assert results("runs") == results("unbroken")
