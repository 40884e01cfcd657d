"""The GPUs and cores that jobs share, found without importing torch."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from typhoon import locks
from typhoon.hardware import core_count
from typhoon.spec.devices import visible_gpus


def thread_share(jobs: int) -> int:
    return max(1, core_count(physical=True) // jobs)


def local_jobs(launcher: Mapping[str, Any], accelerator: str) -> int:
    """How many jobs `launcher=local` runs at once."""
    gpus = visible_gpus(accelerator)
    if gpus:
        return len(gpus) * launcher["jobs_per_gpu"]
    return launcher["cpu_jobs"] or thread_share(1)


OmegaConf.register_new_resolver("local_jobs", local_jobs, replace=True)


@contextmanager
def free_gpu(gpus: list[str], jobs_per_gpu: int, lock_folder: Path) -> Iterator[str]:
    """Hold one of a sweep's places on a GPU. The system frees the lock if its holder dies."""
    while True:
        for place, gpu in enumerate(gpus * jobs_per_gpu):
            with locks.try_lock(lock_folder / f"gpu-place-{place}.lock") as is_ours:
                if is_ours:
                    yield gpu
                    return
        time.sleep(locks.POLL_SECONDS)
