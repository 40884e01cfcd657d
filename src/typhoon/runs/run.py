"""Runs a job unless it is finished: once, however many processes are asked to."""

import logging
import os
import socket
import sys
from typing import Any

import yaml
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from typhoon.files import replacing
from typhoon.runs.console import logging_to
from typhoon.runs.job import Job, plan
from typhoon.runs.processes import run_in_processes
from typhoon.sweeps.devices import rank_count, thread_share

log = logging.getLogger(__name__)


def train(config: DictConfig) -> dict[str, Any]:
    """One run from a composed config. Returns its record, without training if it is already there."""
    job = plan(config)
    execute(job)
    return job.folder.read_record()


def execute(job: Job, isolated: bool = False, gpu: str | None = None, threads: int | None = None) -> bool:
    """Returns whether it trained. `isolated` trains in a child process, as DDP's ranks always do."""
    if job.folder.is_finished():
        job.folder.remove_checkpoints()
        return False
    with _lock(job):
        if job.folder.is_finished():
            return False
        for partial in job.folder.path.rglob(".*.partial*"):
            partial.unlink()

        ranks = rank_count(job.config["trainer"])
        threads = job.config["speed"]["threads"] or threads or (thread_share(ranks) if ranks > 1 else None)
        if ranks > 1:
            run_in_processes(_train_here, (job, threads), _rank_environments(ranks))
        elif isolated:
            run_in_processes(
                _train_here, (job, threads), [{} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}]
            )
        else:
            _train_here(job, threads)
    return True


def _lock(job: Job) -> Any:
    """The system frees it when its holder dies, so a crash leaves nothing to clean up."""
    lock = FileLock(job.folder.path.parent / ".locks" / job.folder.path.name)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        log.info(f"Another process is running {job.folder.path}. Waiting for it.")
        return lock.acquire(poll_interval=0.5)


def _rank_environments(ranks: int) -> list[dict[str, str]]:
    """With these set, Lightning joins the ranks and starts none. Its own would rerun the whole command."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    if sys.platform == "linux":
        shared["GLOO_SOCKET_IFNAME"] = "lo"
    return [shared | {"LOCAL_RANK": str(rank), "RANK": str(rank)} for rank in range(ranks)]


def _train_here(job: Job, threads: int | None) -> None:
    from typhoon.runs.pipeline import Pipeline

    rank = int(os.environ["LOCAL_RANK"]) if rank_count(job.config["trainer"]) > 1 else 0
    with logging_to(job.folder.log, quiet=rank > 0) as open_log:
        pipeline = Pipeline(job, rank, threads)
        # Only now, so that a mistake in the input leaves no unfinished run behind.
        with replacing(job.folder.config) as partial:
            partial.write_text(yaml.safe_dump(job.config, sort_keys=False, allow_unicode=True), "utf-8")
        open_log()
        pipeline.run()
