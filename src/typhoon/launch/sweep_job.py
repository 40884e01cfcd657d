"""One job of a sweep, wherever the launcher has put it, and how it ended."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from typhoon.config import spec_of
from typhoon.errors import InputError, ProcessError
from typhoon.launch.devices import free_gpu, local_jobs, thread_share
from typhoon.launch.execute import execute
from typhoon.launch.job import Job, plan
from typhoon.launch.processes import exit_with_sweep
from typhoon.spec.devices import visible_gpus
from typhoon.store.folder import RunFolder
from typhoon.store.record import Record

log = logging.getLogger(__name__)


class Status(StrEnum):
    FINISHED = "finished"
    SKIPPED = "skipped"
    FAILED = "failed"
    TO_DO = "to do"  # in a dry run


@dataclass(frozen=True)
class Outcome:
    status: Status
    note: str = ""  # a score, a reason for skipping, or a failure's cause
    path: Path | None = None  # the run's folder, or a failure's log

    @classmethod
    def failed(cls, cause: str, folder: RunFolder | None) -> "Outcome":
        if folder and folder.log.exists():
            return cls(Status.FAILED, cause, folder.log)
        return cls(Status.FAILED, cause)


def summary(labels: Sequence[str], outcomes: Sequence[Outcome]) -> str:
    """Lay out a line for each job of a sweep, and count them by their status."""
    width = max(len(label) for label in labels)
    lines = ["", f"job  {'status':<8}  settings"]
    for number, (label, outcome) in enumerate(zip(labels, outcomes, strict=True)):
        line = f"{number:>3}  {outcome.status:<8}  {label:<{width}}"
        if outcome.status is not Status.FAILED:
            lines.append(f"{line}  {outcome.note}".rstrip())
            continue
        lines.append(line.rstrip())
        lines.append("     cause: " + outcome.note.replace("\n", "\n            "))
        lines.append(f"     log:   {outcome.path or 'none, as the job did not start'}")

    counts = Counter(outcome.status for outcome in outcomes)
    shown = [status for status in Status if counts[status] or status is not Status.TO_DO]
    totals = ", ".join(f"{counts[status]} {status}" for status in shown)
    return "\n".join([*lines, "", totals])


def run_job(job: Job, sweep_folder: Path) -> bool:
    """Execute a job in a process of its own, so that not even the system's OOM killer stops the sweep."""
    launcher = job.spec.launcher
    if launcher.engine != "local":
        return execute(job, isolated=True)

    exit_with_sweep()
    accelerator = job.spec.trainer.accelerator
    threads = thread_share(local_jobs(vars(launcher), accelerator))
    gpus = visible_gpus(accelerator)
    if not gpus:
        return execute(job, isolated=True, threads=threads)
    with free_gpu(gpus, launcher.jobs_per_gpu, sweep_folder) as gpu:
        return execute(job, isolated=True, gpu=gpu, threads=threads)


def run_member(config: DictConfig, sweep_folder: Path, hydra_section: Any = None) -> Outcome:
    """Run one job of a grid, and tell how it ended."""
    folder = None
    try:
        job = plan(spec_of(config, hydra_section))
        folder = job.folder
        trained = run_job(job, sweep_folder)
    except (InputError, ProcessError, OSError) as error:
        log.error(f"{folder.path if folder else 'A job'} failed: {error}")
        return Outcome.failed(str(error), folder)
    if not trained:
        return Outcome(Status.SKIPPED, "done by another process", folder.path)
    return Outcome(Status.FINISHED, _scores_note(folder.read()), folder.path)


def _scores_note(record: Record) -> str:
    parts = []
    for split in record.metrics:
        part = f"{split} {record.primary_metric} {record.score(split):.4f}"
        baseline = record.baseline_score(split)
        if baseline is not None:
            part += f" (baseline {baseline:.4f})"
        parts.append(part)
    if record.warnings:
        parts.append(f"{len(record.warnings)} warning(s)")
    return ", ".join(parts)
