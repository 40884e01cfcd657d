"""Runs a job unless it is done: once, however many processes are asked to."""

import logging
import os
import socket
import sys
from contextlib import ExitStack
from typing import Any

from typhoon.hardware import choose_accelerator
from typhoon.launch import cluster
from typhoon.launch.claims import Work, claim
from typhoon.launch.devices import thread_share
from typhoon.launch.job import Job
from typhoon.launch.processes import run_in_processes


def execute(job: Job, isolated: bool = False, gpu: str | None = None, threads: int | None = None) -> bool:
    """Finish a job, and return whether there was anything to do.

    Args:
        job: What `plan` gives.
        isolated: Whether to train in a child process, as DDP's ranks always do.
        gpu: The one GPU that such a child sees, as a value of CUDA_VISIBLE_DEVICES.
        threads: PyTorch's threads in each process, unless `speed.threads` says.
    """
    environment = cluster.environment_of(job.spec.trainer)
    if environment:
        return _execute_on_cluster(job, environment)

    ranks = job.ranks
    threads = job.spec.speed.threads or threads
    with claim(job) as work:
        if work is None:
            return False
        if ranks > 1:
            run_in_processes(_train_as_child, (work, threads or thread_share(ranks)), _rank_variables(ranks))
        elif isolated:
            variables = {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
            run_in_processes(_train_as_child, (work, threads), [variables])
        else:
            # Only now, since they import torch, which takes seconds.
            from typhoon.launch.worker import finish, prepared
            from typhoon.training.run import run

            with prepared(work.job, rank=0, threads=threads) as setup:
                results = run(setup, work.job.artefacts, work.missing)
                finish(work.job, setup, results)
    return True


def _train_as_child(work: Work, threads: int | None) -> None:
    rank = int(os.environ["LOCAL_RANK"]) if work.job.ranks > 1 else 0
    _train_as_rank(work, rank, threads)


def _train_as_rank(work: Work, rank: int, threads: int | None) -> None:
    from typhoon.launch.worker import finish, prepared
    from typhoon.training.run import run

    with prepared(work.job, rank, threads) as setup:
        results = run(setup, work.job.artefacts, work.missing)
        if setup.writes:
            finish(work.job, setup, results)


def _execute_on_cluster(job: Job, environment: Any) -> bool:
    """Take part in a job whose ranks torchrun or srun has started. Rank 0 claims the work for all."""
    accelerator = choose_accelerator(job.spec.trainer.accelerator, 1)
    cluster.join(environment, job.ranks, accelerator)
    rank = environment.global_rank()
    if rank > 0:
        logging.getLogger("typhoon").setLevel(logging.ERROR)  # rank 0 speaks for all

    with ExitStack() as claims:
        work = cluster.decided_by_rank_0(lambda: claims.enter_context(claim(job)))
        if work:
            _train_as_rank(work, rank, job.spec.speed.threads)
    cluster.wait_for_rank_0()  # so that each rank finds the run finished
    return work is not None


def _rank_variables(ranks: int) -> list[dict[str, str]]:
    """List the variables with which Lightning joins our ranks. Ranks of its own would rerun the command."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port)}
    if sys.platform == "linux":
        shared["GLOO_SOCKET_IFNAME"] = "lo"
    return [shared | {"LOCAL_RANK": str(rank), "RANK": str(rank)} for rank in range(ranks)]
