"""Times a training step of ours and of stock Hugging Face, side by side: python -m benchmarks.steps

The contenders take turns, round after round, each in a new process so that its peak memory is its own.
"""

import argparse
import contextlib
import gc
import io
import itertools
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks import ours, stock
from benchmarks.workload import BACKBONES, BATCH_SIZE, TASKS, Workload
from typhoon.data.tokenise import tokenise
from typhoon.hardware import device_name, without_cudnn_attention
from typhoon.launch.process_state import quieten_libraries
from typhoon.models.fast.cpu_kernels import product_for


class Contender(NamedTuple):
    title: str
    train: Callable[..., list[float] | None]
    kind: str
    grouped: bool = False


CONTENDERS = {
    "trainer": Contender("MLM, Trainer", stock.train, "mlm"),
    "random": Contender("MLM, ours, `random`", ours.train, "random"),
    "grouped": Contender("MLM, Trainer, grouped by length", stock.train, "mlm", grouped=True),
    "whole_word": Contender("MLM, ours, `whole_word`", ours.train, "whole_word"),
    "one_hot": Contender("MLM, Trainer, one-hot Typhoon", stock.train, "one_hot"),
    "typhoon": Contender("MLM, ours, `typhoon`", ours.train, "typhoon"),
    "trainer_finetune": Contender("Fine-tuning, Trainer", stock.train, "finetune"),
    "grouped_finetune": Contender("Fine-tuning, Trainer, grouped by length", stock.train, "finetune", True),
    "finetune": Contender("Fine-tuning, ours", ours.train, "finetune"),
}
# Rounds, warm-up steps and timed steps, where a step takes seconds and where it does not.
SLOW_PLAN, QUICK_PLAN = (2, 2, 4), (3, 12, 16)


@dataclass
class Timing:
    seconds: list[float]
    masker_seconds: list[float]
    tokens: int
    peak_bytes: int

    def __add__(self, other: "Timing") -> "Timing":
        lists = self.seconds + other.seconds, self.masker_seconds + other.masker_seconds
        return Timing(*lists, self.tokens + other.tokens, max(self.peak_bytes, other.peak_bytes))


def time_contender(workload: Workload, name: str, round_number: int) -> Timing:
    _forget_earlier_contenders(workload.device)
    gc.freeze()  # as a sweep's jobs do. One full collection would outweigh a few dozen small steps
    quieten_libraries()
    torch.set_num_threads(workload.threads)
    contender, ticks = CONTENDERS[name], []
    lengths = tokenise(workload.texts(), workload.tokenizer(), 128).lengths
    examples = workload.examples(lengths.tolist(), round_number, contender.grouped)

    def tick() -> None:
        _wait_for(workload.device)
        ticks.append(time.perf_counter())

    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        without_cudnn_attention(),  # for the Trainer too, which it slows
    ):
        masker_seconds = contender.train(workload, contender.kind, examples, tick) or []
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(
        np.diff(ticks)[-workload.steps :].tolist(),
        masker_seconds[-workload.steps :],
        int(lengths[examples[-workload.steps * BATCH_SIZE :]].sum()),
        torch.cuda.max_memory_reserved() if workload.device == "cuda" else resident,
    )


def _forget_earlier_contenders(device: str) -> None:
    """The GPU check times them in one process, and each is to have a peak of its own."""
    if device == "cuda":
        gc.unfreeze()
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def matrix_rate(workload: Workload) -> float:
    """FLOP/s of the best of several large products, through the faster of the libraries at hand."""
    torch.set_num_threads(workload.threads)
    size = 8192 if workload.device == "cuda" else 128 if workload.task == "toy" else 1536
    matrix = torch.randn(size, size, device=workload.device).to(
        torch.bfloat16 if workload.bf16 else torch.float32
    )
    seconds = []
    stock_product = torch.nn.functional.linear
    for product in [stock_product, product_for(matrix) if workload.device == "cpu" else stock_product] * 6:
        started = time.perf_counter()
        product(matrix, matrix, None)
        _wait_for(workload.device)
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def _wait_for(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def table(workload: Workload, timings: dict[str, Timing], rate: float) -> str:
    lines = [
        f"| `{workload.backbone}`, {workload.task} | Median step, ms | Quartiles | Speed-up | Tokens/s "
        f"| Peak memory, GB | Share of {rate / 1e9:,.0f} GFLOP/s |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for name in sorted(timings, key=lambda name: ("finetune" in name, CONTENDERS[name].train is ours.train)):
        timing, is_mlm = timings[name], CONTENDERS[name].kind != "finetune"
        low, median, high = np.percentile(timing.seconds, [25, 50, 75]) * 1e3
        peers = timings.keys() & (
            {"trainer", "grouped"} if is_mlm else {"trainer_finetune", "grouped_finetune"}
        )
        fastest = min((np.median(timings[peer].seconds) for peer in peers), default=None)
        speed_up = f"{fastest * 1e3 / median:.2f}x" if fastest else ""
        share = workload.needed_flops(timing.tokens, is_mlm) / sum(timing.seconds) / rate
        lines.append(
            f"| {CONTENDERS[name].title} | {median:,.1f} | {low:,.0f} to {high:,.0f} | {speed_up} "
            f"| {timing.tokens / sum(timing.seconds):,.0f} | {timing.peak_bytes / 1e9:.2f} | {share:.0%} |"
        )
    if {"random", "typhoon"} <= timings.keys():
        extra = np.median(timings["typhoon"].masker_seconds) - np.median(timings["random"].masker_seconds)
        share = extra / np.median(timings["typhoon"].seconds)
        lines.append(f"\nTyphoon's extra work: {extra * 1e3:.2f} ms, {share:.2%} of its step.")
    return "\n".join(lines)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", nargs="+", choices=BACKBONES, default=list(BACKBONES))
    parser.add_argument("--task", nargs="+", choices=TASKS, default=["mrpc", "cola"])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument(
        "--data-root", type=Path, help="use glue/<task>/train.jsonl there, and pretrained models"
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.device_count() else "cpu"
    )
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--compile", metavar="MODE", help="as speed.compile, for the Trainer too")
    parser.add_argument("--cuda-graphs", action="store_true", help="as trainer.cuda_graphs, for ours")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--plan", nargs=3, type=int, metavar=("ROUNDS", "WARMUP", "STEPS"))
    arguments = parser.parse_args()
    if arguments.plan and min(arguments.plan) < 1:
        parser.error("--plan takes numbers of 1 or more")
    return arguments


def apart(function: Callable[..., Any], *values: Any) -> Any:
    """Call a function in a new process, which has the libraries imported already."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["benchmarks.ours", "benchmarks.stock", "transformers.models.bert.modeling_bert"]
    )
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *values).result()


def main() -> None:
    arguments = _arguments()
    print(
        f"{apart(device_name, arguments.device)}, {arguments.threads} threads, torch {torch.__version__}, "
        f"{'bf16' if arguments.bf16 else 'fp32'}, {'real' if arguments.data_root else 'synthetic'} text"
    )
    for backbone, task in itertools.product(arguments.backbone, arguments.task):
        is_slow = backbone == "bert_base" and arguments.device == "cpu"
        rounds, *steps = arguments.plan or (SLOW_PLAN if is_slow else QUICK_PLAN)
        settings = arguments.data_root, arguments.device, arguments.bf16, arguments.compile, arguments.threads
        workload = Workload(backbone, task, *settings, *steps, arguments.cuda_graphs)
        timings, rate = {name: Timing([], [], 0, 0) for name in CONTENDERS if name in arguments.only}, 0.0
        for round_number in range(rounds):
            rate = max(rate, apart(matrix_rate, workload))
            for name in list(timings)[:: -1 if round_number % 2 else 1]:
                timings[name] += apart(time_contender, workload, name, round_number)
        print(f"\n{table(workload, timings, rate)}", flush=True)


if __name__ == "__main__":
    main()
