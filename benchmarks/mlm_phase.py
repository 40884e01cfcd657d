"""Times the whole MLM phase of recipe=few_labels, beside the best Trainer: python -m benchmarks.mlm_phase

Each contender starts from a loaded model and tokenised text, and has batches of 64 like lengths, no dropout
and a fused AdamW. The Trainer's softmax is the full one. Ours also validate after each epoch.
The contenders take turns, round after round, each in a new process.
"""

import argparse
import contextlib
import gc
import io
import math
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from lightning.pytorch.loggers import CSVLogger

from benchmarks.ours import MASKERS, time_hooks
from benchmarks.steps import apart, matrix_rate
from benchmarks.workload import RATE, Workload
from typhoon.data.corpus import LabelledCorpus
from typhoon.data.sampler import Shard
from typhoon.data.tokenise import tokenise
from typhoon.hardware import device_name, without_cudnn_attention
from typhoon.launch.process_state import keep_freed_memory, quieten_libraries
from typhoon.masking import Vocabulary
from typhoon.masking.validation import FixedValidationMask
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.training.trainer import PhaseTrainer

BATCH_SIZE, HELD_OUT_SHARE = 64, 0.05
LEARNING_RATES = {"bert_tiny": 2e-3, "bert_base": 1e-4}
CONTENDERS = {
    "trainer": "Trainer, grouped by length, full softmax",
    "compiled": "The same with `torch_compile`",
    "full": "Ours, `random`, full softmax",
    "random": "Ours, `random`, the corpus's types",
    "typhoon": "Ours, `typhoon`, the corpus's types",
}
TRAINERS = ("trainer", "compiled")


class Timing(NamedTuple):
    seconds: float
    tokens: int
    steps: int
    masker_seconds: float = 0.0  # ours alone
    flops: float = 0.0  # of our products in training
    last_epoch_rate: float = 0.0  # a Trainer's tokens a second, when it has little left to compile


def time_phase(workload: Workload, name: str, epochs: int) -> Timing:
    gc.freeze()
    quieten_libraries()
    keep_freed_memory()  # for the Trainer too, whose large tensors gain the most from it
    torch.set_num_threads(workload.threads)
    texts = workload.texts()
    cut = round(HELD_OUT_SHARE * len(texts))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        without_cudnn_attention(),  # for the Trainer too, which it slows
    ):
        if name == "compiled":
            workload = replace(workload, compile_mode="default")
        if name in TRAINERS:
            return _stock(workload, texts[cut:], epochs, folder)
        return _ours(workload, name, texts[cut:], texts[:cut], epochs, folder)


def _stock(workload: Workload, texts: list[tuple[str, ...]], epochs: int, folder: str) -> Timing:
    tokenizer, model = workload.tokenizer(), workload.model(transformers.AutoModelForMaskedLM)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    rows = [dict(tokenizer(*row, truncation=True, max_length=128)) for row in texts]
    started = time.perf_counter()
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=BATCH_SIZE,
        num_train_epochs=epochs,
        learning_rate=LEARNING_RATES[workload.backbone],
        weight_decay=0.01,
        optim="adamw_torch_fused",
        train_sampling_strategy="group_by_length",
        use_cpu=workload.device == "cpu",
        bf16=workload.bf16,
        torch_compile=bool(workload.compile_mode),
        save_strategy="no",
        report_to="none",
    )
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=RATE)
    epoch_starts = []

    class EpochClock(transformers.TrainerCallback):
        def on_epoch_begin(self, *_: Any, **__: Any) -> None:
            epoch_starts.append(time.perf_counter())

    trainer = transformers.Trainer(
        model, arguments, collator, rows, processing_class=tokenizer, callbacks=[EpochClock()]
    )
    steps = trainer.train().global_step
    ended = time.perf_counter()
    epoch_tokens = sum(len(row["input_ids"]) for row in rows)
    last_epoch_rate = epoch_tokens / (ended - epoch_starts[-1])
    return Timing(ended - started, epochs * epoch_tokens, steps, last_epoch_rate=last_epoch_rate)


def _ours(
    workload: Workload,
    name: str,
    texts: list[tuple[str, ...]],
    held_out: list[tuple[str, ...]],
    epochs: int,
    folder: str,
) -> Timing:
    tokenizer, model = workload.tokenizer(), workload.model(transformers.AutoModelForMaskedLM)
    train, validation = (LabelledCorpus(tokenise(part, tokenizer, 128)) for part in (texts, held_out))
    vocabulary, masker_seconds = Vocabulary.of(tokenizer), []
    started = time.perf_counter()
    plan = Optimisation(
        epochs * math.ceil(len(texts) / BATCH_SIZE), LEARNING_RATES[workload.backbone], dropout=0
    )
    types = torch.from_numpy(np.union1d(train.corpus.token_ids, [vocabulary.mask_id]))
    phase = MaskedLanguageModelling(model, plan, token_ids=None if name == "full" else types)
    masker = MASKERS["random" if name == "full" else name](RATE).prepare(vocabulary, train.corpus)
    time_hooks(masker, masker_seconds.append)
    precision = "bf16-mixed" if workload.bf16 else "32-true"
    PhaseTrainer(
        {"accelerator": workload.device, "devices": 1, "precision": precision, "log_every_n_steps": 20},
        Shard(),
        logger=CSVLogger(folder),
        compile_mode=workload.compile_mode,
        cuda_graphs=workload.cuda_graphs,
        progress_bar=True,
    ).fit(
        phase,
        train,
        validation,
        BATCH_SIZE,
        [masker, FixedValidationMask(vocabulary, train.corpus)],
        Path(folder),
        group_by_length=True,
    )
    seconds = time.perf_counter() - started
    tokens = epochs * int(train.corpus.lengths.sum())
    picked = epochs * RATE * int(train.corpus.maskable.sum())
    flops = _flops(model.config, tokens, picked, model.config.vocab_size if name == "full" else len(types))
    return Timing(seconds, tokens, phase.global_step, sum(masker_seconds), flops)


def _flops(config: Any, tokens: int, picked: float, types: int) -> float:
    """Count the operations of our dense layers, forward and backward.

    After the last attention, they see the picked tokens alone.
    """
    width = config.hidden_size
    before_attention = 3 * width**2
    after_attention = width**2 + 2 * width * config.intermediate_size
    layers = config.num_hidden_layers
    for_all = layers * before_attention + (layers - 1) * after_attention
    for_picked = after_attention + width**2 + width * types
    return 6 * (tokens * for_all + picked * for_picked)


def table(timings: dict[str, list[Timing]], rate: float) -> str:
    """Tabulate each contender's rounds. `rate` is the machine's for large products, in FLOP/s."""
    medians = {
        name: Timing(*map(statistics.median, zip(*rounds, strict=True))) for name, rounds in timings.items()
    }
    fastest_peer = min((medians[name].seconds for name in TRAINERS if name in medians), default=None)
    lines = [
        f"| MLM phase | Seconds in each round | Tokens/s | Speed-up | Share of {rate / 1e9:,.0f} GFLOP/s |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, median in medians.items():
        rounds = ", ".join(f"{timing.seconds:,.1f}" for timing in timings[name])
        speed_up = f"{fastest_peer / median.seconds:.1f}x" if fastest_peer else ""
        share = f"{median.flops / median.seconds / rate:.0%}" if median.flops else ""
        tokens = median.tokens / median.seconds
        lines.append(f"| {CONTENDERS[name]} | {rounds} | {tokens:,.0f} | {speed_up} | {share} |")

    if "compiled" in medians:
        tokens = medians["compiled"].last_epoch_rate
        lines.append(f"\nIn its last epoch, the compiled Trainer read {tokens:,.0f} tokens a second.")
    if {"random", "typhoon"} <= medians.keys():
        ours = medians["typhoon"]
        extra = ours.masker_seconds - medians["random"].masker_seconds
        lines.append(
            f"\nTyphoon's extra work: {extra / ours.steps * 1e3:.2f} ms a step, {extra / ours.seconds:.1%}."
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", type=Path, help="use few_labels/banking77 there, and the real model")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.device_count() else "cpu"
    )
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    settings = options.data_root, options.device, options.bf16, None, options.threads
    workload = Workload("bert_tiny", "banking77", *settings, 0, 0)
    print(f"{apart(device_name, options.device)}, {options.threads} threads, {options.epochs} epochs\n")
    timings: dict[str, list[Timing]] = {name: [] for name in options.only}
    rate = 0.0
    for round_number in range(options.rounds):
        rate = max(rate, apart(matrix_rate, workload))
        for name in options.only[:: -1 if round_number % 2 else 1]:
            timings[name].append(apart(time_phase, workload, name, options.epochs))
            print(f"Round {round_number + 1}, {name}: {timings[name][-1].seconds:.1f} s", flush=True)
    print(f"\n{table(timings, rate)}")


if __name__ == "__main__":
    main()
