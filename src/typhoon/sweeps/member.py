"""One job of a sweep, wherever the launcher has put it."""

import logging
from contextlib import ExitStack
from pathlib import Path

from omegaconf import DictConfig

from typhoon.errors import InputError, ProcessError
from typhoon.runs.job import plan
from typhoon.runs.run import execute
from typhoon.sweeps.devices import free_gpu, local_jobs, thread_share, visible_gpus
from typhoon.sweeps.outcomes import Outcome, Status

log = logging.getLogger(__name__)


def run_member(config: DictConfig, sweep_folder: Path) -> Outcome:
    """Trains in a process of its own, so that not even a crash or the system's OOM killer stops the sweep."""
    folder = None
    try:
        job = plan(config)
        folder = job.folder
        with ExitStack() as stack:
            gpu = threads = None
            launcher, accelerator = job.config["launcher"], job.config["trainer"]["accelerator"]
            if launcher["engine"] == "local":
                threads = thread_share(local_jobs(launcher, accelerator))
                if gpus := visible_gpus(accelerator):
                    gpu = stack.enter_context(free_gpu(gpus, launcher["jobs_per_gpu"], sweep_folder))
            trained = execute(job, isolated=True, gpu=gpu, threads=threads)
    except (InputError, ProcessError, OSError) as error:
        log.error(f"{folder.path if folder else 'A job'} failed: {error}")
        return Outcome.failed(str(error), folder)
    if not trained:
        return Outcome(Status.SKIPPED, "done by another process", folder.path)
    record = folder.read_record()
    metric = record["primary_metric"]
    scores = [f"{split} {metric} {metrics[metric]:.4f}" for split, metrics in record["metrics"].items()]
    return Outcome(Status.FINISHED, ", ".join(scores), folder.path)
