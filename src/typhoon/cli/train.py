"""typhoon-train: one run, or with -m a sweep."""

import importlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from typhoon.cli.command import plain_errors, print_messages
from typhoon.config import check_launcher_is_installed, spec_of
from typhoon.errors import InputError
from typhoon.launch import slurm_request  # noqa: F401  (conf/launcher/slurm.yaml calls its resolver)
from typhoon.launch.execute import execute
from typhoon.launch.job import Job, plan
from typhoon.launch.process_state import environment_variables, keep_freed_memory
from typhoon.launch.sweep_job import Outcome, run_job, run_member
from typhoon.spec import RunSpec
from typhoon.store.folder import RunFolder, describe

log = logging.getLogger(__name__)


def main() -> None:
    _register_sweeper()
    _put_multirun_flag_first()
    print_messages()
    with_hydra = hydra.main(config_path="pkg://typhoon.conf", config_name="train", version_base="1.3")
    try:
        with plain_errors(), _config_errors():
            with_hydra(_train)()
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command goes on from the last checkpoint.")


def _train(config: DictConfig) -> Outcome | float | None:
    """Do one job. Hydra calls this for a single run, and for each job of a sweep."""
    print_messages()
    hydra_section = HydraConfig.get()
    if hydra_section.mode is RunMode.MULTIRUN:
        sweep_folder = Path(hydra_section.sweep.dir)
        if hydra_section.sweeper._target_.endswith(".TyphoonSweeper"):
            return run_member(config, sweep_folder, hydra_section)
        return _objective(plan(spec_of(config, hydra_section)), sweep_folder)

    with plain_errors():
        job = plan(spec_of(config, hydra_section))
        _check_is_single_run(job.spec)
        if job.spec.dry_run:
            _dry_run(job)
            return None
        keep_freed_memory()
        has_trained = execute(job)
        if not has_trained:
            _show_finished_run(job.folder)
    return None


def _check_is_single_run(spec: RunSpec) -> None:
    if spec.launcher.engine != "serial":
        raise InputError(f"launcher={spec.launcher.engine} runs sweeps. Add -m to the command.")
    if spec.experiment.arms:
        raise InputError("experiment.arms describes a sweep. Add -m to the command.")


def _dry_run(job: Job) -> None:
    if job.is_done() and not job.spec.store.rerun:
        log.info(f"already done: {job.folder.path}")
        return
    from typhoon.training.components import Components  # it imports torch

    Components.of(job.spec)
    log.info(f"to do: {job.folder.path}")


def _show_finished_run(folder: RunFolder) -> None:
    log.info("This run is already done, so it is skipped. To repeat it, add store.rerun=adapt.")
    for warning in folder.read().warnings:
        log.warning(warning)
    log.info(describe(folder.read_record(), folder))


def _objective(job: Job, sweep_folder: Path) -> float | None:
    """Run a job for another sweeper, and return the number to maximise, which never comes from a test."""
    if job.spec.experiment.arms:
        raise InputError("experiment.arms needs Typhoon's own sweeper.")
    if job.spec.has_finetuning and "validation" not in job.data.splits:
        raise InputError("This sweeper needs a validation score. Raise task.validation_share above 0.")
    if job.spec.dry_run:
        _dry_run(job)
        return None

    run_job(job, sweep_folder)
    record = job.folder.read()
    if record.metrics:
        return record.score("validation")
    loss = record.mlm.fixed_mask_loss
    return None if loss is None else -loss


@contextmanager
def _config_errors() -> Iterator[None]:
    """Take Hydra's errors from it, as it would print a traceback for a slip in a YAML file."""
    if os.environ.get("HYDRA_FULL_ERROR"):
        yield
        return
    try:
        with environment_variables({"HYDRA_FULL_ERROR": "1"}):
            yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        check_launcher_is_installed(error)
        raise InputError(f"{error}\n{error.__cause__ or ''}".strip()) from error


def _put_multirun_flag_first() -> None:
    """Let -m stand between overrides, which Hydra's parser takes only as one unbroken list."""
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda argument: argument not in ("-m", "--multirun"))


def _register_sweeper() -> None:
    """Tell Hydra of our sweeper, which an editable install hides from its search."""
    plugins = Plugins.instance()  # first, as the search reloads the sweeper's base class
    from hydra_plugins import typhoon_sweeper

    # A launcher may have searched again since the import, and so left the sweeper a dead base class.
    reloaded = importlib.reload(typhoon_sweeper)
    plugins.register(reloaded.TyphoonSweeper)
