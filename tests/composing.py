"""Composes configs for the `run` fixture, where Hydra's reading of files would take a third of the time."""

import copy
import functools
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from typhoon import config

_SETS_A_VALUE = re.compile(r"(seed|output_root|\w+(\.\w+)+)=")
_compose_once = functools.cache(config.compose)


def compose(overrides):
    """Give what `typhoon.config.compose` does, and ask Hydra only once for each choice of config groups."""
    values = [override for override in overrides if _SETS_A_VALUE.match(override)]
    choices = tuple(override for override in overrides if override not in values)
    if any(choice.startswith(("+", "~")) for choice in choices):  # their order among the values matters
        return config.compose(overrides)

    composed = copy.deepcopy(_compose_once(choices))
    try:
        for override in OverridesParser.create().parse_overrides(values):
            OmegaConf.update(composed, override.key_or_group, override.value(), merge=True)
    except OmegaConfBaseException:
        return config.compose(overrides)  # for its own message
    return composed
