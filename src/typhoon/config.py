"""Composing the config outside the command line, and the resolvers that its YAML files use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from typhoon.errors import InputError
from typhoon.sweeps.devices import local_jobs

Config = dict[str, Any]


def _under(root: str | None, folder: str) -> str | None:
    return None if root is None else str(Path(str(root), folder).expanduser())


OmegaConf.register_new_resolver("under", _under, replace=True)
OmegaConf.register_new_resolver("local_jobs", local_jobs, replace=True)


def compose(overrides: Sequence[str] = ()) -> DictConfig:
    """The config that `typhoon-train` would get from these arguments."""
    with hydra.initialize_config_module("typhoon.conf", version_base="1.3"):
        try:
            return hydra.compose("train", list(overrides))
        except HydraException as error:
            raise InputError(str(error)) from error


def resolved(config: DictConfig) -> Config:
    """Plain values, without Hydra's own section."""
    try:
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        plain: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(" ".join(str(error).split())) from error
    return plain


def flattened(section: Config, prefix: str = "") -> Config:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: Config = {}
    for key, value in section.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
