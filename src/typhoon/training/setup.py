"""What the stages of one run work with, in one process."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from typhoon.data.collator import Collator
from typhoon.data.corpus import Corpus
from typhoon.data.documents import Documents
from typhoon.errors import InputError
from typhoon.hardware import device_name
from typhoon.masking import AttentionMasking, MaskingStrategy, Vocabulary
from typhoon.models.backbone import Backbone
from typhoon.models.corpus_vocabulary import can_cut_vocabulary
from typhoon.models.fast.packed import has_fast_path
from typhoon.models.live_model import LiveModel
from typhoon.models.padded import PaddedForward
from typhoon.models.trainable import check_lora
from typhoon.spec import RunSpec
from typhoon.store.folder import RunFolder
from typhoon.tasks.splits import TaskData
from typhoon.training.advice import few_labels_warnings
from typhoon.training.components import Components
from typhoon.training.corpora import Corpora, tokenise_run
from typhoon.training.snapshots import check_snapshots
from typhoon.training.trainer import PhaseTrainer

log = logging.getLogger(__name__)

_CORPUS_LENGTH = 128  # tokens in a window, unless mlm.max_length says


@dataclass(frozen=True)
class Setup:
    spec: RunSpec
    task: TaskData
    folder: RunFolder
    trainer: PhaseTrainer
    backbone: Backbone
    fast_path: bool
    corpora: Corpora
    vocabulary: Vocabulary
    components: Components
    masker: MaskingStrategy | None  # prepared for the corpus
    warnings: list[str]  # about the input

    @property
    def writes(self) -> bool:
        """Whether this is the one process of the run that writes its files."""
        return self.trainer.shard.rank == 0

    def hardware(self) -> dict[str, Any]:
        return {
            "device": device_name(self.trainer.trainer_arguments["accelerator"]),
            "devices": self.trainer.shard.ranks,
            "threads": torch.get_num_threads(),
            "precision": self.spec.trainer.precision,
            "fast_path": self.fast_path,
        }


def load_backbone(spec: RunSpec) -> Backbone:
    settings = spec.backbone
    backbone = Backbone(
        settings.path, spec.mlm_seed, settings.revision, settings.pretrained, settings.size.given
    )
    # Its files are read now, so that a damaged one costs no training.
    if spec.saves_adapted_model and backbone.sentence_files:
        log.info(f"{settings.path} is a sentence encoder, and the adapted model will be one too.")
    return backbone


def mlm_length(spec: RunSpec, backbone: Backbone) -> int:
    """The most tokens in one of the MLM phase's sequences."""
    if not spec.mlm.reads_corpus_alone:
        return spec.task.max_length
    return spec.mlm.max_length or min(_CORPUS_LENGTH, backbone.longest or _CORPUS_LENGTH)


def set_up(
    spec: RunSpec, task: TaskData, documents: Documents, folder: RunFolder, trainer: PhaseTrainer
) -> Setup:
    """Load and check everything, so that bad input stops a run before any training."""
    components = Components.of(spec)

    backbone = load_backbone(spec)
    if task.splits:
        backbone.check_length(spec.task.max_length, len(spec.task.text))
    length_key = "mlm.max_length" if spec.mlm.reads_corpus_alone else "task.max_length"
    backbone.check_length(mlm_length(spec, backbone), 1, length_key)
    fast_path = spec.speed.fast_path and has_fast_path(backbone.masked_lm)
    if spec.speed.fast_path and not fast_path:
        log.info("This architecture has no tested fast path, so it takes the stock padded one.")
    if spec.has_mlm and spec.mlm.vocabulary and not can_cut_vocabulary(backbone.masked_lm):
        raise InputError(
            f"The MLM head of {spec.backbone.path} does not end in a plain linear layer, so its softmax "
            "cannot be cut to the corpus. Set mlm.vocabulary=null."
        )

    if spec.has_mlm and spec.mlm.trainable == "lora":
        check_lora(backbone.masked_lm, spec.mlm.lora.layers)

    corpora = tokenise_run(spec, task, documents, backbone.tokenizer, mlm_length(spec, backbone))
    if spec.has_mlm:
        check_snapshots(spec.mlm, len(corpora.mlm_train.corpus))
    warnings = [*corpora.warnings, *few_labels_warnings(spec, task)]
    for warning in warnings:
        log.warning(warning)

    vocabulary = Vocabulary.of(backbone.tokenizer)
    masker = components.masker
    if masker is not None:
        prepared = masker.prepare(vocabulary, corpora.mlm_train.corpus, spec.mlm_seed, components.corruption)
        masker = prepared or masker  # a user's `prepare` may forget to return it
    if isinstance(masker, AttentionMasking):
        _check_attention(masker, backbone, corpora.mlm_train.corpus)

    return Setup(
        spec, task, folder, trainer, backbone, fast_path, corpora, vocabulary, components, masker, warnings
    )


def _check_attention(masker: AttentionMasking, backbone: Backbone, corpus: Corpus) -> None:
    """Refuse a model that lacks the masker's layer, or does not tell its attention."""
    model = LiveModel(PaddedForward(backbone.masked_lm))
    first_text = Collator(corpus)[0, np.arange(1)]
    with model.observing():
        model.attention(first_text, layer=masker.layer)
