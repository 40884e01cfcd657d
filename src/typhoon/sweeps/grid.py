"""From a stored experiment and the command line to each job's overrides."""

import shlex
from collections.abc import Sequence

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser

from typhoon.errors import InputError

Overrides = Sequence[str]


def expand(stored: Overrides, arms: Sequence[str], typed: Overrides, loader: ConfigLoader) -> list[Overrides]:
    """Each arm is laid over the stored grid, and what was typed over both. A typed masker selects arms."""
    parser = OverridesParser.create(config_loader=loader)

    def combinations(overrides: Overrides) -> list[list[str]]:
        return BasicSweeper.split_arguments(parser.parse_overrides(list(overrides)), None)[0]

    grid: list[Overrides] = []
    for arm in map(shlex.split, arms or [""]):
        own = _maskers(combinations(arm))
        grid += [job for job in combinations([*stored, *arm, *typed]) if not own or _maskers([job]) <= own]
    if not grid:
        raise InputError(f"No arm of this experiment has that masker. Its arms are: {'; '.join(arms)}.")
    return grid


def _maskers(jobs: Sequence[Overrides]) -> set[str]:
    return {override for job in jobs for override in job if override.startswith("masker=")}
