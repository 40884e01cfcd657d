"""Runs a comparison's trials under its launcher, with a forecast of their time and a line for each."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from typhoon.config import composing
from typhoon.errors import InputError, ProcessError
from typhoon.launch.devices import local_jobs
from typhoon.launch.execute import execute
from typhoon.launch.job import Job
from typhoon.launch.slurm import Member
from typhoon.launch.sweep_job import Outcome, Status, run_member
from typhoon.studies.compare.request import Request, Trial
from typhoon.studies.grid import launch

log = logging.getLogger(__name__)

_PROBE_STEPS = 8
_SECONDS_TO_LOAD = 3.0  # and to score, for each run


def run_trials(request: Request, trials: Sequence[Trial], title: str | None, isolated: bool) -> None:
    """Finish the trials, and report each under the `title`, if there is one."""
    waiting = [trial for trial in trials if not trial.job.is_done()]
    if not waiting:
        return
    with _progress(title, [trial.job for trial in waiting], len(trials)):
        if request.first.spec.launcher.engine == "serial":
            for trial in waiting:
                execute(trial.job, isolated)
        else:
            _launch(request, _own_phases_first(waiting))


def _own_phases_first(trials: list[Trial]) -> list[Trial]:
    """Order trials so that none takes up a place while it waits for another's MLM phase."""
    makers = []
    followers = []
    first_stages = set()
    for trial in trials:
        key = trial.job.stages[0].key()
        if key in first_stages:
            followers.append(trial)
        else:
            makers.append(trial)
            first_stages.add(key)
    return makers + followers


def _launch(request: Request, trials: list[Trial]) -> None:
    if request.given:
        raise InputError("A launcher's jobs cannot read data in memory. Save it, and name the files.")
    with composing(request.config_dir) as search_path:
        loader = GlobalHydra.instance().config_loader()
        config = loader.load_configuration("train", [*request.shared, *search_path], RunMode.MULTIRUN)
        # As without a launcher, a comparison runs no Hydra callbacks. The base class does nothing.
        context = HydraContext(loader, Callback())  # type: ignore[arg-type]
        launcher = Plugins.instance().instantiate_launcher(context, _member, config)
        members = [Member(trial.overrides, trial.job.spec, trial.job.folder) for trial in trials]
        outcomes = launch(launcher, members)
    failed = [outcome for outcome in outcomes if outcome.status is Status.FAILED]
    if failed:
        raise ProcessError(
            f"{len(failed)} run(s) failed. {failed[0].note} Its log: {failed[0].path or 'none'}\n"
            "The same command goes on with the runs that are left."
        )


def _member(config: DictConfig) -> Outcome:
    settings = HydraConfig.get()
    logging.getLogger("typhoon").addHandler(logging.NullHandler())  # each run's messages are in its log
    return run_member(config, Path(settings.sweep.dir), settings)


@contextmanager
def _progress(title: str | None, jobs: list[Job], total: int) -> Iterator[None]:
    """Log each job as its record appears, which works wherever the launcher has put it."""
    ended = threading.Event()

    def watch() -> None:
        waiting = dict(enumerate(jobs))
        is_last_round = False
        while title and waiting and not is_last_round:
            is_last_round = ended.wait(1)
            for number, job in list(waiting.items()):
                if job.is_done():
                    del waiting[number]
                    names = f"{job.names['masker']} on {job.names['task']}, seed {job.spec.seed}"
                    log.info(f"{title}: {total - len(waiting)} of {total} runs done ({names}).")

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def forecast(request: Request, task: str, jobs: Mapping[str, Sequence[Job]], isolated: bool) -> float:
    """Estimate the seconds that a task's unfinished `jobs`, which are listed by arm, take.

    A few steps of every arm are timed, as one masker's step can take several times as long as another's.
    """
    short = [f"mlm.max_steps={_PROBE_STEPS}", f"finetune.max_steps={_PROBE_STEPS}"]
    unrecorded = ["evaluate.test=false", "store.keep=false", "logger=none"]
    probes = {arm: request.trial(task, arm, [*short, *unrecorded], ".timing") for arm in jobs}
    run_trials(request, list(probes.values()), None, isolated)

    seconds = 0.0
    mlm_seconds = {}  # by phase, as jobs may share one
    for arm, probe in probes.items():
        timed = probe.job.folder.read()
        waiting = [job for job in jobs[arm] if not job.is_done()]
        for job in waiting:
            if job.spec.has_mlm:
                texts = len(job.data.mlm_rows[0]) + len(job.documents)
                steps = job.spec.mlm.steps(texts)
                mlm_seconds[job.stages[0].key()] = steps * (timed.mlm.median_step_seconds or 0)
            steps = job.spec.finetune.steps(len(job.data.splits["train"].texts))
            seconds += _SECONDS_TO_LOAD + steps * (timed.finetune.median_step_seconds or 0)
    seconds += sum(mlm_seconds.values())

    spec = request.first.spec
    if spec.launcher.engine == "local":
        seconds /= local_jobs(vars(spec.launcher), spec.trainer.accelerator)
    return seconds


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
