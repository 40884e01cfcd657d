"""The parts of Typhoon that need packages beyond those of a plain install."""

from importlib.util import find_spec

from typhoon.errors import InputError

# The modules that each extra of pyproject.toml brings.
MODULES = {
    "export": ("onnx", "onnxruntime"),
    "launchers": ("hydra_plugins.hydra_joblib_launcher", "hydra_plugins.hydra_submitit_launcher"),
    "lora": ("peft",),
    "wandb": ("wandb", "wandb_workspaces"),
}


def require_extra(extra: str, needed_by: str) -> None:
    """Refuse a command or a setting, `needed_by`, whose packages are not installed."""
    if not all(map(find_spec, MODULES[extra])):
        raise InputError(
            f"{needed_by} needs the extra {extra}. In the checkout, type: pip install '.[{extra}]'"
        )
