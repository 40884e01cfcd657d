"""A sweep launches only the work that is left, and ends by saying how each job fared."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig, OmegaConf

from typhoon.errors import InputError
from typhoon.runs.checks import check_value
from typhoon.runs.folder import RunFolder
from typhoon.runs.job import plan
from typhoon.sweeps.grid import Overrides, expand
from typhoon.sweeps.outcomes import Outcome, Status, summary

log = logging.getLogger(__name__)


def sweep(
    config: DictConfig, stored: Overrides, typed: Overrides, loader: ConfigLoader, launcher: Launcher
) -> None:
    grid = expand(stored, _arms(config), typed, loader)
    outcomes = _survey([loader.load_sweep_config(config, list(overrides)) for overrides in grid])
    waiting = [number for number, outcome in enumerate(outcomes) if outcome.status is Status.TO_DO]

    if waiting and not config.dry_run:
        for cause in {outcome.note for outcome in outcomes if outcome.status is Status.FAILED}:
            log.warning(f"Some jobs cannot start. {cause}")
        log.info(f"{len(waiting)} of {len(grid)} jobs to run.")
        try:
            returns = launcher.launch([grid[number] for number in waiting], initial_job_idx=0)
            for number, returned in zip(waiting, returns, strict=True):
                outcomes[number] = returned.return_value
        except Exception as error:  # the launcher lost a job, so the folders must tell
            for number in waiting:
                outcomes[number] = _after_loss(outcomes[number], error)

    print(summary(_labels(grid), outcomes))
    if any(outcome.status is Status.FAILED for outcome in outcomes):
        sys.exit(1)


def _arms(config: DictConfig) -> list[str]:
    experiment: Any = OmegaConf.to_container(config.experiment)  # an arm's interpolations are its job's
    check_value("experiment.arms", experiment["arms"])
    return experiment["arms"]


def _survey(configs: list[DictConfig]) -> list[Outcome]:
    outcomes = []
    first_with: dict[Path, int] = {}
    for number, config in enumerate(configs):
        try:
            folder = plan(config).folder
        except InputError as error:
            outcomes.append(Outcome(Status.FAILED, str(error)))
            continue
        if (twin := first_with.setdefault(folder.path, number)) != number:
            outcomes.append(Outcome(Status.SKIPPED, f"the same run as job {twin}", folder.path))
        elif folder.is_finished():
            folder.remove_checkpoints()
            outcomes.append(Outcome(Status.SKIPPED, "already done", folder.path))
        else:
            outcomes.append(Outcome(Status.TO_DO, "begun" if folder.path.exists() else "", folder.path))
    return outcomes


def _after_loss(known: Outcome, error: Exception) -> Outcome:
    if known.status is not Status.TO_DO or known.path is None:
        return known
    folder = RunFolder(known.path)
    if folder.is_finished():
        return Outcome(Status.FINISHED, "", folder.path)
    return Outcome.failed(f"The launcher stopped. {type(error).__name__}: {error}", folder)


def _labels(grid: Sequence[Overrides]) -> list[str]:
    """Each job's overrides, without those that all jobs share."""
    shared = set.intersection(*map(set, grid)) if len(grid) > 1 else set()
    return [" ".join(override for override in job if override not in shared) for job in grid]
