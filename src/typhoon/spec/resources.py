"""The settings that say on which devices a run trains, and how fast."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from typhoon.spec.devices import rank_count
from typhoon.spec.fields import Count, Name, Section, Size, Switch, must_be, one_of

_CompileMode = Literal["default", "reduce-overhead", "max-autotune"]


class SpeedSpec(Section):
    fast_path: Switch = True
    fixed_shapes: Switch = False
    compile: Annotated[_CompileMode, one_of(*get_args(_CompileMode))] | None = None
    threads: Size | None = None
    loader_workers: Count = 0
    cache_dir: Name = ""  # left out, the run puts it under its output_root


_Accelerator = Literal["auto", "cpu", "gpu", "cuda"]
_Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


class TrainerSpec(Section):
    accelerator: Annotated[_Accelerator, one_of(*get_args(_Accelerator))] = "auto"
    devices: Annotated[
        Size | Literal["auto", -1] | Annotated[list[Count], Field(min_length=1)],
        must_be("a number of devices, a list of GPUs, or auto"),
    ] = 1
    num_nodes: Size = 1
    precision: Annotated[_Precision, one_of(*get_args(_Precision))] = "32-true"
    tf32: Switch = False
    cuda_graphs: Switch = False
    accumulate_grad_batches: Size = 1
    log_every_n_steps: Size = 20
    enable_progress_bar: Switch = True
    deterministic: Annotated[bool | Literal["warn"], must_be("true, false or warn")] | None = False
    benchmark: Switch | None = None
    detect_anomaly: Switch = False
    profiler: Name | None = None

    @property
    def ranks(self) -> int:
        """How many processes train a run, over all nodes."""
        return rank_count(vars(self)) * self.num_nodes

    @property
    def batches_per_step(self) -> int:
        return self.ranks * self.accumulate_grad_batches


class LauncherSpec(Section):
    engine: Name = "serial"
    jobs_per_gpu: Size = 1
    cpu_jobs: Size | None = None
