"""The contenders that run through `transformers.Trainer`."""

import tempfile
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.utils.data import SequentialSampler

from benchmarks.workload import BATCH_SIZE, RATE, Workload
from typhoon.data.collator import round_up
from typhoon.masking import calibrate


class InOrderTrainer(transformers.Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> SequentialSampler:
        return SequentialSampler(self.train_dataset)


class OneHotTyphoonTrainer(InOrderTrainer):
    """The paper's method to the letter: one-hot inputs, and their whole gradient."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.weights, self.counts = torch.zeros(2, self.model.config.vocab_size, device=self.args.device)
        self.special = torch.tensor(self.processing_class.all_special_ids, device=self.args.device)

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], *_: Any, **__: Any) -> Tensor:
        self.tokens = tokens = inputs.pop("input_ids")
        self.maskable = ~torch.isin(tokens, self.special)
        rates = calibrate(self.weights, self.counts, RATE, 0.4)[tokens]
        self.picked = (torch.rand_like(rates) < rates) & self.maskable
        fed = tokens.masked_fill(self.picked, self.processing_class.mask_token_id)
        one_hot = torch.zeros(*fed.shape, len(self.weights), device=fed.device).scatter_(2, fed[..., None], 1)
        self.one_hot = one_hot.requires_grad_()
        embedded = self.one_hot @ self.model.get_input_embeddings().weight
        return model(inputs_embeds=embedded, labels=tokens.masked_fill(~self.picked, -100), **inputs).loss

    def training_step(self, *arguments: Any, **options: Any) -> Tensor:
        loss = super().training_step(*arguments, **options)
        saliency = self.one_hot.grad.gather(2, self.tokens[..., None])[..., 0]

        def mean_by_type(where: Tensor) -> Tensor:
            means = torch.zeros_like(self.weights)
            return means.scatter_reduce_(0, self.tokens[where], saliency[where], "mean", include_self=False)

        estimate = mean_by_type(self.picked) - mean_by_type(self.maskable & ~self.picked)
        counts = torch.bincount(self.tokens[self.maskable], minlength=len(self.weights))
        self.weights = torch.where(counts > 0, self.weights.lerp(estimate, 0.8), self.weights)
        self.counts += counts
        return loss


def train(workload: Workload, kind: str, examples: list[int], tick: Callable[[], None]) -> None:
    """`kind` is "mlm", "one_hot" or "finetune"."""
    tokenizer, texts = workload.tokenizer(), workload.texts()
    rows = [dict(tokenizer(*texts[row], truncation=True, max_length=128)) for row in examples]
    # A compiled model is at its best on one shape.
    multiple = round_up(max(len(row["input_ids"]) for row in rows), 16) if workload.compile_mode else None
    collator: Any = transformers.DataCollatorWithPadding(tokenizer, pad_to_multiple_of=multiple)
    auto_class: Any = transformers.AutoModelForMaskedLM
    if kind == "mlm":
        collator = transformers.DataCollatorForLanguageModeling(
            tokenizer, mlm_probability=RATE, pad_to_multiple_of=multiple
        )
    elif kind == "finetune":
        auto_class = transformers.AutoModelForSequenceClassification
        rows = [row | {"labels": number % 2} for number, row in enumerate(rows)]

    class Tick(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            tick()

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH_SIZE,
            num_train_epochs=1,
            weight_decay=0.01,
            use_cpu=workload.device == "cpu",
            bf16=workload.bf16,
            torch_compile_mode=workload.compile_mode,
            save_strategy="no",
            report_to="none",
        )
        (OneHotTyphoonTrainer if kind == "one_hot" else InOrderTrainer)(
            model=workload.model(auto_class),
            args=arguments,
            train_dataset=rows,
            data_collator=collator,
            processing_class=tokenizer,
            callbacks=[Tick()],
        ).train()
