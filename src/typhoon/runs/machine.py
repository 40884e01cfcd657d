"""Process-wide settings for training, and the facts about the machine that a record keeps."""

import ctypes
import logging
import platform
import warnings

import torch
import transformers

from typhoon.errors import InputError
from typhoon.hardware import cpu_name

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h

# Lightning's advice that does not apply: loading costs almost nothing, and the loader resumes by the step.
_NEEDLESS_WARNINGS = (
    "does not have many workers",
    "resuming from a checkpoint that ended before the epoch ended",
    "is smaller than the logging interval",
    "but have no `val_dataloader`",
    "GPU available but not used",
    "The `srun` command is available",
    r"isinstance\(treespec, LeafSpec\)",
)


def keep_freed_memory() -> None:
    """glibc hands each large block back to the system, so every step would fault its tensors in afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def quieten_libraries() -> None:
    transformers.logging.set_verbosity_error()  # its reports on new heads; `Backbone` warns where it matters
    transformers.logging.disable_progress_bar()
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in _NEEDLESS_WARNINGS:
        warnings.filterwarnings("ignore", f".*{message}")


def choose_accelerator(wanted: str, devices: int | list[int]) -> str:
    gpus = torch.cuda.device_count()
    if wanted == "cpu" or (wanted == "auto" and not gpus):
        if isinstance(devices, list):
            raise InputError("trainer.devices lists GPUs, but this run is on the CPU. Give a number.")
        return "cpu"
    needed = max(devices) + 1 if isinstance(devices, list) else devices
    if needed > gpus:
        raise InputError(
            f"The trainer needs {needed} CUDA GPU(s), and PyTorch sees {gpus}. "
            "Lower trainer.devices, or set trainer.accelerator=cpu."
        )
    return "cuda"


def device_name(accelerator: str) -> str:
    return torch.cuda.get_device_name() if accelerator == "cuda" else cpu_name()
