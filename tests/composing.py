"""Two shortcuts to composed configs. Without them, Hydra would take much of the tests' time."""

import copy
import functools
import io
import pickle
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from typhoon import config

_SETS_A_VALUE = re.compile(r"(seed|output_root|\w+(\.\w+)+)=")
_compose_once = functools.cache(config.compose)

load = OmegaConf.load
_parsed = {}


def load_each_text_once(file):
    """Stand in for `OmegaConf.load`, with which Hydra parses some twenty files for every config."""
    if not isinstance(file, io.TextIOBase):
        return load(file)
    text = file.read()
    if text not in _parsed:
        file.seek(0)
        _parsed[text] = pickle.dumps(load(file))
    return pickle.loads(_parsed[text])  # a copy, as composing changes what it is given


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
