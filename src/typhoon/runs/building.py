"""From a config section to its object."""

from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from typhoon.config import Config
from typhoon.errors import InputError


def build(section: Config) -> Any:
    """`name` labels the run, and is no argument."""
    try:
        return instantiate({key: value for key, value in section.items() if key != "name"}, _convert_="all")
    except InstantiationException as error:
        raise InputError(f"Cannot build {section['_target_']}: {error.__cause__ or error}") from error
