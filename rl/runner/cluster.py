"""Hands runs to a Hydra launcher, such as Slurm's, packed into jobs of a sensible length."""

import pickle
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from rl.config.sweep import Request
from rl.errors import RunError
from rl.planning.arm import Batch
from rl.runner import pool
from rl.runner.progress import Progress

MAX_JOBS = 1000  # Slurm's default limit on an array
REQUEUES = 100
PAUSED = {"CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING", "STAGE_OUT"}
PAUSED |= {"REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"}


def wanted(request: Request) -> bool:
    return request.base.hydra["runtime"]["choices"]["hydra/launcher"] != "basic"


def pack(work: Sequence[Batch], seconds: float) -> list[list[Batch]]:
    total = sum(arm.seconds * len(seeds) for arm, seeds in work)
    seconds = max(seconds, total / (MAX_JOBS - 1))
    jobs: list[list[Batch]] = []
    filled = seconds
    for arm, seeds in pool.split(work, seconds / 10):
        if filled >= seconds:
            jobs.append([])
            filled = 0
        jobs[-1].append((arm, seeds))
        filled += arm.seconds * len(seeds)
    return jobs


def run(work: Sequence[Batch], request: Request) -> None:
    """Blocks until the jobs end. What they did is read from the store afterwards."""
    settings = request.settings
    home = Path(settings.out).expanduser().absolute() / ".jobs"
    home.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=home))
    overrides = [*request.base.overrides, f"hydra.sweep.dir='{folder}'", "hydra.output_subdir=null"]
    if request.base.composed().hydra.launcher.get("max_num_timeout") == 0:
        overrides.append(f"hydra.launcher.max_num_timeout={REQUEUES}")
        _wait_through_pauses()
    config = request.composer.load(overrides)
    for arm, _ in work:
        arm.extra["submission"] = folder.name
    workers = settings.workers or config.hydra.launcher.get("cpus_per_task") or 1

    jobs = pack(work, 60 * settings.job_minutes * workers)
    for i, batches in enumerate(jobs):
        (folder / f"{i}.pkl").write_bytes(pickle.dumps(batches))
    task = partial(_work, folder, list(sys.path), workers, settings.checkpoint_seconds)
    context = HydraContext(request.composer.loader, Callbacks())
    launcher = Plugins.instance().instantiate_launcher(context, task, config)
    print(f"Submitting {len(jobs)} jobs; their logs go to {folder}", file=sys.stderr)
    try:
        for result in launcher.launch([[f"+job={i}"] for i in range(len(jobs))], 0):
            _ = result.return_value  # raises what the job raised
    except Exception as error:
        cause = str(error).strip().splitlines() or [type(error).__name__]
        raise RunError(f"a job did not finish: {cause[0]} (logs in {folder})") from error
    shutil.rmtree(folder, ignore_errors=True)


def _wait_through_pauses() -> None:
    """submitit takes a job in any state that it does not know for one that has ended."""
    from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob

    class Watcher(SlurmInfoWatcher):
        def is_done(self, job_id: str, mode: str = "standard") -> bool:
            return super().is_done(job_id, mode) and self.get_state(job_id, "cache") not in PAUSED

    SlurmJob.watcher = Watcher(delay_s=SlurmJob.watcher._delay_s)


def _work(
    folder: Path, path: list[str], workers: int, checkpoint_seconds: float, config: Any
) -> None:
    sys.path[:] = path
    work = pickle.loads((folder / f"{config.job}.pkl").read_bytes())
    pool.run(work, workers, checkpoint_seconds, Progress(work, workers))
