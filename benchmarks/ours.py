"""The contenders that run as `train.py` runs them: through Lightning, with a logger and a progress bar."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback
from lightning.pytorch.loggers import CSVLogger
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification

from benchmarks.workload import BATCH_SIZE, RATE, Workload
from typhoon.data.corpus import LabelledCorpus
from typhoon.data.sampler import Shard, TrainingSampler
from typhoon.data.tokenise import tokenise
from typhoon.launch.process_state import keep_freed_memory
from typhoon.masking import MaskingStrategy, RandomMasking, Typhoon, Vocabulary, WholeWordMasking
from typhoon.models.fine_tuning import FineTuning
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.models.phase import Phase
from typhoon.seeds import stream_seed
from typhoon.tasks import kind_of_model
from typhoon.training.trainer import PhaseTrainer

MASKERS = {"random": RandomMasking, "whole_word": WholeWordMasking, "typhoon": Typhoon}


def train(workload: Workload, kind: str, examples: list[int], tick: Callable[[], None]) -> list[float]:
    """`kind` is a masker or "finetune". Returns the seconds that the masker took in each step."""
    keep_freed_memory()
    tokenizer, texts = workload.tokenizer(), workload.texts()
    whole_split = tokenise(texts, tokenizer, 128)  # the costs that go by type must be those of a real run
    plan = Optimisation(len(examples) // BATCH_SIZE, 5e-5)

    callbacks: list[Callback] = []
    masker_seconds: Counter[int] = Counter()
    phase: Phase
    if kind == "finetune":
        model = workload.model(AutoModelForSequenceClassification)
        phase = FineTuning(
            model,
            kind_of_model(model.config),
            plan,
            "accuracy",
            training_tokens=torch.tensor(whole_split.token_ids),
        )
    else:
        phase = MaskedLanguageModelling(workload.model(AutoModelForMaskedLM), plan)
        masker = MASKERS[kind](RATE).prepare(Vocabulary.of(tokenizer), whole_split)
        time_hooks(masker, lambda seconds: masker_seconds.update({len(phase.history.step_seconds): seconds}))
        callbacks.append(masker)
    _tick_after_each_step(phase, tick)

    # Stored so that the trainer's shuffle gives the order that the Trainer gets.
    shuffle = TrainingSampler(len(examples), BATCH_SIZE, stream_seed(0, phase.name), Shard(), lambda: 0)
    stored = np.take(examples, np.concatenate([part for _, part in shuffle]).argsort())
    corpus = tokenise([texts[row] for row in stored], tokenizer, 128)
    precision = "bf16-mixed" if workload.bf16 else "32-true"
    with tempfile.TemporaryDirectory() as folder:
        PhaseTrainer(
            {"accelerator": workload.device, "devices": 1, "precision": precision, "log_every_n_steps": 20},
            Shard(),
            logger=CSVLogger(folder),
            compile_mode=workload.compile_mode,
            cuda_graphs=workload.cuda_graphs,
            progress_bar=True,
        ).fit(phase, LabelledCorpus(corpus, (stored % 2).tolist()), None, BATCH_SIZE, callbacks, Path(folder))
    return list(masker_seconds.values())


def _tick_after_each_step(phase: Any, tick: Callable[[], None]) -> None:
    """A callback would not do, as a phase is slower beside one that it does not know."""
    end_step = phase.on_train_batch_end

    def end_step_and_tick(*arguments: Any) -> None:
        end_step(*arguments)
        tick()

    phase.on_train_batch_end = end_step_and_tick


def time_hooks(masker: MaskingStrategy, record: Callable[[float], None]) -> None:
    def timed(hook: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            started = time.perf_counter()
            hook(*arguments)
            record(time.perf_counter() - started)

        return call

    for name in ("on_train_batch_start", "on_after_backward", "on_train_batch_end"):
        setattr(masker, name, timed(getattr(masker, name)))
