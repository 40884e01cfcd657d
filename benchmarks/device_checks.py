"""Checks that training on a device is right. Each raises an `AssertionError`, or returns what it measured."""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from torch import Tensor
from torch.nn.utils import parameters_to_vector
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, BertConfig

from benchmarks.workload import TOY_VOCABULARY_SIZE, Workload
from typhoon.data.corpus import LabelledCorpus
from typhoon.data.sampler import Shard
from typhoon.data.tokenise import tokenise
from typhoon.masking import RandomMasking, Typhoon, Vocabulary
from typhoon.models.fine_tuning import FineTuning
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.tasks import kind_of_model
from typhoon.training.trainer import PhaseTrainer

# With plain gradient descent, a wrong gradient shows in proportion.
_PLAN = Optimisation(4, 0.01, warmup=0, weight_decay=0, optimizer=torch.optim.SGD, dropout=0)
_TOLERANCES = {"32-true": 2e-3, "bf16-mixed": 0.1}


class NotHere(Exception):
    """A check needs what this machine lacks."""


def small_config(**settings: Any) -> BertConfig:
    sizes = {"hidden_size": 52, "num_attention_heads": 2, "intermediate_size": 64}  # TinyBERT's head size
    return BertConfig(
        vocab_size=TOY_VOCABULARY_SIZE, num_hidden_layers=2, initializer_range=0.1, **sizes, **settings
    )


def _trained(
    workload: Workload,
    masker: Any,
    plan: Optimisation = _PLAN,
    fast_path: bool = True,
    callbacks: tuple[Callback, ...] = (),
    folder: Path | None = None,
    shard: Shard | None = None,
    fixed_shapes: bool = False,
    **arguments: Any,
) -> Tensor:
    """Train a small model by MLM or, with no `masker`, on labels. Returns the change of its weights."""
    tokenizer = workload.tokenizer()
    corpus = tokenise(replace(workload, task="toy").texts(), tokenizer, 128)
    config = small_config()
    torch.manual_seed(0)
    model = (AutoModelForMaskedLM if masker else AutoModelForSequenceClassification).from_config(config)
    before = parameters_to_vector(model.parameters()).detach().clone()
    if masker:
        phase: Any = MaskedLanguageModelling(model, plan, fast_path=fast_path)
        callbacks = (masker.prepare(Vocabulary.of(tokenizer), corpus), *callbacks)
    else:
        phase = FineTuning(model, kind_of_model(config), plan, "accuracy", fast_path=fast_path)
    PhaseTrainer(
        {"accelerator": workload.device, "devices": 1, **arguments},
        shard or Shard(),
        checkpoint_seconds=0,
        fixed_shapes=fixed_shapes,
        compile_mode=workload.compile_mode if fast_path else None,
        cuda_graphs=workload.cuda_graphs and fast_path,
    ).fit(phase, LabelledCorpus(corpus, (corpus.lengths % 2).tolist()), None, 8, callbacks, folder)
    return parameters_to_vector(model.parameters()).detach().cpu() - before


def within(tolerance: float, found: Tensor, expected: Tensor, what: str) -> str:
    error = float((found - expected).norm() / expected.norm())
    line = f"{what}: a relative error of {error:.1e}, where {tolerance:g} is allowed."
    assert error <= tolerance, line
    return line


def fast_path(workload: Workload) -> str:
    """Hold the fast path's change of the weights to that of the stock path in fp32."""
    precision = "bf16-mixed" if workload.bf16 else "32-true"
    return "\n".join(
        within(
            _TOLERANCES[precision],
            _trained(workload, masker(), precision=precision),
            _trained(workload, masker(), fast_path=False),
            name,
        )
        for name, masker in (("MLM", RandomMasking), ("Fine-tuning", lambda: None))
    )


def cuda_graphs(workload: Workload) -> str:
    """Hold training through CUDA graphs to ordinary training on the same shapes, with dropout and AdamW."""
    if workload.device != "cuda":
        raise NotHere("It needs a GPU.")
    graphed = replace(workload, cuda_graphs=True)
    precision = "bf16-mixed" if workload.bf16 else "32-true"
    options: dict[str, Any] = {"plan": Optimisation(12, 0.01), "deterministic": True, "precision": precision}
    lines = []
    for name, masker in (("MLM with Typhoon", Typhoon), ("Fine-tuning", lambda: None)):
        expected = _trained(workload, masker(), fixed_shapes=True, **options)
        lines.append(within(0, _trained(graphed, masker(), **options), expected, name))
    return "\n".join(lines)


def loss_scaler(workload: Workload) -> str:
    """Hold Typhoon's weights under a loss scaler to those in fp32."""

    class Scaler(Callback):
        def setup(self, trainer: Trainer, *_: Any, **__: Any) -> None:
            # At the usual scale, the first step may overflow and be skipped.
            trainer.precision_plugin.scaler = torch.amp.GradScaler(workload.device, init_scale=1024)

    plain, scaled, one_step = Typhoon(), Typhoon(), replace(_PLAN, steps=1)
    _trained(workload, plain, one_step)
    precision = "16-mixed" if workload.device == "cuda" else "bf16-mixed"
    _trained(workload, scaled, one_step, callbacks=(Scaler(),), precision=precision)
    return within(0.1, scaled.weights()[0].cpu(), plain.weights()[0].cpu(), "Typhoon's weights")


def resuming(workload: Workload) -> str:
    """Hold a run that crashed and was resumed to an unbroken one, with dropout and AdamW."""
    steps = []

    class Crash(Callback):
        def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
            steps.append(trainer.global_step)
            if len(steps) == 5:
                raise InterruptedError

    options: dict[str, Any] = {"plan": Optimisation(8, 0.01), "deterministic": True}
    with tempfile.TemporaryDirectory() as folder:
        with suppress(InterruptedError):
            _trained(workload, Typhoon(), callbacks=(Crash(),), folder=Path(folder), **options)
        resumed = _trained(workload, Typhoon(), callbacks=(Crash(),), folder=Path(folder), **options)
    assert steps[5] > 1, "It started from the beginning."
    return within(0, resumed, _trained(workload, Typhoon(), **options), "The resumed weights")


def two_ranks(workload: Workload) -> str:
    """Hold the change of the weights under DDP on two devices to that on one."""
    if workload.device == "cuda" and torch.cuda.device_count() < 2:
        raise NotHere("It needs two GPUs.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "changes.pt")
        # The ranks come first, as a process that has used a GPU cannot fork.
        arguments = (workload, find_free_network_port(), file)
        torch.multiprocessing.start_processes(_train_as_rank, arguments, nprocs=2, start_method="fork")
        by_mlm, by_fine_tuning = torch.load(file)
    tolerance = _TOLERANCES["32-true"]
    lines = [
        within(tolerance, by_mlm, _trained(workload, Typhoon()), "MLM with Typhoon"),
        within(tolerance, by_fine_tuning, _trained(workload, None), "Fine-tuning"),
    ]
    return "\n".join(lines)


def _train_as_rank(rank: int, workload: Workload, port: int, file: Path) -> None:
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), NODE_RANK="0", LOCAL_RANK=str(rank))
    shard = Shard(rank, ranks=2)
    by_mlm = _trained(workload, Typhoon(), shard=shard, devices=2)
    by_fine_tuning = _trained(workload, None, shard=shard, devices=2)
    if rank == 0:
        torch.save((by_mlm, by_fine_tuning), file)
