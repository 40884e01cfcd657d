"""typhoon-train: one run, or with -m a sweep."""

import logging
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import DictConfig

from typhoon.cli.command import plain_errors
from typhoon.errors import InputError
from typhoon.runs.console import print_messages
from typhoon.runs.job import plan
from typhoon.runs.record import describe
from typhoon.runs.run import execute
from typhoon.sweeps.member import run_member
from typhoon.sweeps.outcomes import Outcome

log = logging.getLogger(__name__)


def main() -> None:
    _register_sweeper()
    print_messages()
    try:
        with plain_errors():
            hydra.main(config_path="pkg://typhoon.conf", config_name="train", version_base="1.3")(_job)()
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command goes on from the last checkpoint.")


def _register_sweeper() -> None:
    """An editable install hides it from Hydra's search, which reloads its base class and so goes first."""
    plugins = Plugins.instance()
    from hydra_plugins.typhoon_sweeper import TyphoonSweeper

    plugins.register(TyphoonSweeper)


def _job(config: DictConfig) -> Outcome | None:
    print_messages()
    if HydraConfig.get().mode is RunMode.MULTIRUN:
        return run_member(config, Path(HydraConfig.get().runtime.output_dir))
    with plain_errors():
        try:
            _single_run(config)
        except SystemExit:  # Lightning's silent answer to Ctrl-C, and to SIGTERM, where its status is 0
            raise KeyboardInterrupt from None
    return None


def _single_run(config: DictConfig) -> None:
    job = plan(config)
    if job.config["launcher"]["engine"] != "serial":
        raise InputError(f"launcher={job.config['launcher']['engine']} runs sweeps. Add -m to the command.")
    if job.config["experiment"]["arms"]:
        raise InputError("experiment.arms describes a sweep. Add -m to the command.")
    if job.config["dry_run"]:
        log.info(f"{'already done' if job.folder.is_finished() else 'to do'}: {job.folder.path}")
    elif not execute(job):
        log.info("This run is already done, so it is skipped. To repeat it, delete its folder.")
        log.info(describe(job.folder.read_record(), job.folder))
