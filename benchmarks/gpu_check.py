"""Checks and times Typhoon on a GPU in under 10 minutes, and writes one file to send us: make gpu-check

It downloads nothing, and skips the parts that need a library beyond PyTorch, transformers and Lightning.
Without a GPU it runs at toy size, and its times mean nothing.
"""

import argparse
import multiprocessing
import os
import platform
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from benchmarks import classifier_checks, device_checks, mlm_phase, steps, stock
from benchmarks.workload import Workload
from typhoon.hardware import choose_accelerator, device_name
from typhoon.launch.process_state import quieten_libraries
from typhoon.outputs import OutputFolder

SECONDS = 560
SECONDS_A_PART = 150
COMPILED = "reduce-overhead"
_LIBRARIES = "torch", "transformers", "lightning"

Part = Callable[[Workload], str]


def machine(workload: Workload) -> str:
    lines = [platform.platform(), *(f"{name} {version(name)}" for name in _LIBRARIES)]
    with suppress(OSError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"]
        lines.append(subprocess.run(query, capture_output=True, text=True).stdout.strip())
    lines.append(f"{device_name(choose_accelerator(workload.device, 1))}, CUDA {torch.version.cuda}")
    return "\n".join(lines)


def phase_times(names: list[str], workload: Workload) -> str:
    epochs = 3 if workload.device == "cuda" else 1
    runnable, skipped = _runnable(names, of_trainer=["trainer"])
    if workload.device == "cuda":
        for name in runnable:  # or the first would pay for loading the kernels
            mlm_phase.time_phase(replace(workload, task="toy"), name, 1)
    timings = {name: [mlm_phase.time_phase(workload, name, epochs)] for name in runnable}
    return mlm_phase.table(timings, steps.matrix_rate(workload)) + skipped


def step_times(names: list[str], workload: Workload) -> str:
    of_trainer = [name for name in names if steps.CONTENDERS[name].train is stock.train]
    runnable, skipped = _runnable(names, of_trainer)
    timings = {name: steps.time_contender(workload, name, 0) for name in runnable}
    return steps.table(workload, timings, steps.matrix_rate(workload)) + skipped


def _runnable(names: list[str], of_trainer: list[str]) -> tuple[list[str], str]:
    """Keep the contenders that can run here, with a line on those that cannot."""
    ours = [name for name in names if name not in of_trainer]
    if ours == names or find_spec("accelerate"):
        return names, ""
    if not ours:
        raise device_checks.NotHere("It needs accelerate, which is not installed.")
    return ours, "\n\nThe Trainer is skipped. It needs accelerate, which is not installed."


def parts(device: str) -> Iterator[tuple[str, Part, Workload]]:
    """List them, with those that may spend long on compiling last."""
    size = ("bert_base", "mrpc", 30, 60) if device == "cuda" else ("bert_tiny", "toy", 1, 2)
    fp32 = Workload(*size[:2], None, device, False, None, torch.get_num_threads(), *size[2:])
    bf16 = replace(fp32, bf16=True)
    graphed = replace(bf16, cuda_graphs=True)
    compiled = replace(bf16, compile_mode=COMPILED)
    yield "The machine", machine, fp32
    yield "The fast path, fp32", device_checks.fast_path, fp32
    yield "The fast path, bf16", device_checks.fast_path, bf16
    yield "CUDA graphs, fp32", device_checks.cuda_graphs, fp32
    yield "CUDA graphs, bf16", device_checks.cuda_graphs, bf16
    yield "A loss scaler", device_checks.loss_scaler, fp32
    yield "Resuming", device_checks.resuming, fp32
    yield "DDP on two devices", device_checks.two_ranks, fp32
    yield "Prediction", classifier_checks.prediction, fp32
    yield "typhoon-auto", classifier_checks.auto, fp32
    yield "Whole phases, bf16", partial(phase_times, ["trainer", "full", "random", "typhoon"]), graphed
    yield "Steps, bf16", partial(step_times, list(steps.CONTENDERS)), graphed
    if device == "cuda":  # a CPU has no graphs, so this would repeat the last part
        yield "Our steps, bf16, without CUDA graphs", partial(step_times, ["typhoon", "finetune"]), bf16
    yield "The fast path, fp32, compiled", device_checks.fast_path, replace(compiled, bf16=False)
    yield "The fast path, bf16, compiled", device_checks.fast_path, compiled


def _run(part: Part, workload: Workload, results: Connection) -> None:
    quieten_libraries()
    if workload.device == "cpu":
        torch.compiler.set_stance(force_backend="eager")  # the real one takes minutes and a C++ compiler
    results.send(outcome_of(part, workload))


def outcome_of(part: Part, workload: Workload) -> tuple[str, str]:
    """Run a part, and return its status and its text."""
    try:
        return "ok", part(workload)
    except device_checks.NotHere as reason:
        return "skipped", str(reason)
    except ModuleNotFoundError as error:
        library = (error.name or "typhoon").partition(".")[0]
        if find_spec(library):  # it is there, and a module of it is not
            return "FAILED", traceback.format_exc()
        return "skipped", f"It needs {library}, which is not installed."
    except Exception:
        return "FAILED", traceback.format_exc()


def run_apart(part: Part, workload: Workload, seconds: float) -> tuple[str, str]:
    """Run a part in a process of its own, so that not even a crash or a hang costs the others."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "benchmarks.classifier_checks",
            "benchmarks.mlm_phase",
            "transformers.models.bert.modeling_bert",
            "torch._dynamo",
        ]
    )
    results, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(part, workload, theirs))
    process.start()
    theirs.close()
    try:
        return results.recv() if results.poll(max(seconds, 0)) else ("out of time", "")
    except EOFError:
        return "FAILED", "Its process died."
    finally:
        process.kill()
        process.join()


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/gpu-check.md"))
    out = parser.parse_args(argv).out
    OutputFolder(out.parent).check(out.name)
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # else looking for a GPU spoils forks
    device = "cuda" if torch.cuda.device_count() else "cpu"
    deadline = time.monotonic() + SECONDS
    sections = [f"# Typhoon's check on {'a GPU' if device == 'cuda' else 'a CPU, at toy size'}"]
    failed = False
    for title, part, workload in parts(device):
        started = time.monotonic()
        status, text = run_apart(part, workload, min(SECONDS_A_PART, deadline - started))
        failed |= status == "FAILED"
        heading = f"{title}: {status}, {time.monotonic() - started:.0f} s"
        print(heading, flush=True)
        sections.append(f"## {heading}\n\n```\n{text.strip()}\n```")
        OutputFolder(out.parent).write(
            {out.name: lambda path: path.write_text("\n\n".join(sections) + "\n", "utf-8")}
        )
    print(f"Wrote {out}.")
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
