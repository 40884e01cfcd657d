"""From Hydra's overrides to a composed config, and from that to a checked `RunSpec`."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from typhoon.errors import InputError
from typhoon.extras import require_extra
from typhoon.spec import RunSpec, spec_from

Config = dict[str, Any]


def _under(root: str | None, folder: str) -> str | None:
    if root is None:
        return None
    return str(Path(str(root), folder).expanduser())


OmegaConf.register_new_resolver("under", _under, replace=True)


def compose(overrides: Sequence[str] = (), config_dir: str | Path | None = None) -> DictConfig:
    """Compose the config that `typhoon-train` would get.

    Args:
        overrides: The command's arguments, such as `["task=demo", "seed=1"]`.
        config_dir: A folder of the user's own configs, as `--config-dir` takes.
    """
    with composing(config_dir) as search_path:
        return hydra.compose("train", [*overrides, *search_path])


@contextmanager
def composing(config_dir: str | Path | None = None) -> Iterator[list[str]]:
    """Start a Hydra on Typhoon's configs, and yield the overrides that add a folder of the user's."""
    search_path = []
    if config_dir is not None:
        folder = Path(config_dir).expanduser().resolve()
        if not folder.is_dir():
            raise InputError(f"config_dir={config_dir} is not a folder.")
        address = quoted(f"file://{folder}")
        search_path.append(f"hydra.searchpath=[{address}]")
    with _own_hydra(), hydra.initialize_config_module("typhoon.conf", version_base="1.3"):
        try:
            yield search_path
        except (HydraException, yaml.YAMLError) as error:
            check_launcher_is_installed(error)
            raise InputError(str(error)) from error


def check_launcher_is_installed(error: Exception) -> None:
    """Name the missing extra, where Hydra says only that it cannot find a launcher's config."""
    if re.search(r"hydra/launcher/(joblib|submitit)", str(error)):
        require_extra("launchers", "This launcher")


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside the caller's Hydra, of which a process has only one."""
    callers_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = callers_hydra


def quoted(text: str) -> str:
    """Quote a text as the value of an override."""
    # Hydra takes a backslash as an escape only before a quotation mark, the closing one included.
    escaped = re.sub(r"(\\+)(?='|$)", r"\1\1", text)
    escaped = escaped.replace("'", "\\'")
    return f"'{escaped}'"


def resolved(config: DictConfig) -> Config:
    """Resolve a config to plain values, without Hydra's own section."""
    keys = [str(key) for key in config if key != "hydra"]
    try:
        ours = OmegaConf.masked_copy(config, keys)
        values: Any = OmegaConf.to_container(ours, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(" ".join(str(error).split())) from error
    return values


def spec_of(config: DictConfig, hydra_section: Any = None) -> RunSpec:
    """Check a composed config. A key that the spec lacks stays only if some setting interpolates it.

    Args:
        config: What `compose` or Hydra's entry point gives.
        hydra_section: Hydra's own settings, if the config has lost them. They may interpolate a key too.
    """
    references = _references_in(config)
    if hydra_section is not None:
        references |= _references_in(hydra_section)

    def is_interpolated(key: str) -> bool:
        return any(_refers_to(reference, key) for reference in references)

    return spec_from(resolved(config), is_interpolated)


def _references_in(config: DictConfig) -> set[str]:
    """Find all that could be a key inside the config's interpolations."""
    text = yaml.dump(OmegaConf.to_container(config), width=math.inf)
    interpolations = re.findall(r"\$\{.*\}", text)
    return set(re.findall(r"[\w.-]+", " ".join(interpolations)))


def _refers_to(reference: str, key: str) -> bool:
    """Whether a reference such as `mlm.passes`, or the relative `.passes`, reads a key or a part of it."""
    if reference.startswith("."):
        name = reference.lstrip(".").partition(".")[0]
        return key.endswith(f".{name}")
    return reference == key or reference.startswith(f"{key}.")
