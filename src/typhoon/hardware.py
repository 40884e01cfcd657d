"""Facts about the processor and the GPUs, and the choice of a device. Only what needs torch imports it."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from typhoon.errors import InputError

if TYPE_CHECKING:
    import torch

_CPU_INFO = Path("/proc/cpuinfo")


def cpu_name() -> str:
    """The processor's name and generation, since a virtual machine may give many generations one name."""
    cpu_info = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    facts = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.+)$", cpu_info))
    name = facts.get("model name") or platform.processor() or platform.machine()
    if "cpu family" not in facts:
        return name
    return f"{name} (family {facts['cpu family']}, model {facts['model']})"


def core_count(physical: bool = False) -> int:
    from joblib import cpu_count  # it knows of affinity and container quotas

    return cpu_count(only_physical_cores=physical)


def device_name(accelerator: str) -> str:
    import torch

    return torch.cuda.get_device_name() if accelerator == "cuda" else cpu_name()


def choose_accelerator(wanted: str, devices: int | list[int]) -> str:
    """Turn a trainer's settings into `cpu` or `cuda`, and refuse GPUs that are absent or unusable."""
    import torch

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
    # No kernel is tried here: every rank would take memory on the first GPU.
    with _explaining_cuda_failure("set trainer.accelerator=cpu"):
        torch.cuda.init()
    return "cuda"


def first_device(accelerator: str, devices: int | str | list[int]) -> "torch.device":
    """The device for work that takes only one of a trainer's."""
    import torch

    if choose_accelerator(accelerator, devices if isinstance(devices, list) else 1) == "cpu":
        return torch.device("cpu")
    return torch.device("cuda", devices[0] if isinstance(devices, list) else 0)


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise InputError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")


def choose_device(name: str) -> "torch.device":
    """Turn `--device` into a device, and make sure that it can compute."""
    import torch

    check_device_name(name)
    if name == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count()
    if name == "auto" and not gpus:
        return torch.device("cpu")

    index = int(str(name).partition(":")[2] or 0)
    way_out = 'give --device cpu (in Python, device="cpu")'
    if index >= gpus:
        raise InputError(
            f"The device {name} is not there: PyTorch sees {gpus} CUDA GPU(s). You can {way_out}."
        )

    # Counting GPUs passes on a driver that is too old, and on a card that this PyTorch has no kernels for.
    device = torch.device("cuda", index)
    with _explaining_cuda_failure(way_out):
        torch.ones(1, device=device).add(1).item()
    return device


@contextmanager
def _explaining_cuda_failure(way_out: str) -> Iterator[None]:
    import torch

    try:
        yield
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"PyTorch is built for CUDA {torch.version.cuda}, and cannot use the GPU. {cause}\n"
            "If the driver or the card is too old, install a PyTorch for the CUDA version that nvidia-smi "
            f"shows, as the README says. Or {way_out}."
        ) from error


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Turn off cuDNN's attention, which makes a plan for each new shape. Batches of texts have many."""
    import torch

    was_on = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_on)
