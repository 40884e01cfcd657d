"""The stage that continues MLM training.

Its artefact holds the adapted weights, any snapshots, and the final rates of a masker that has one per type.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from typhoon.errors import InputError
from typhoon.masking import PerTypeMasking, RandomMasking
from typhoon.masking.validation import FixedValidationMask
from typhoon.models.backbone import Backbone
from typhoon.models.corpus_vocabulary import types_with_mask
from typhoon.models.masked_lm import HeadWarmup, MaskedLanguageModelling
from typhoon.models.trainable import Lora, training_only
from typhoon.store.artefacts import Artefact
from typhoon.training import checkpoints, token_rates
from typhoon.training.components import optimisation
from typhoon.training.setup import Setup
from typhoon.training.snapshots import Snapshots, snapshot_file

log = logging.getLogger(__name__)

WEIGHTS = "weights.pt"
TOKEN_RATES = "token_rates.csv"


@dataclass(frozen=True)
class Adapted:
    backbone: Backbone
    summary: dict[str, Any]
    artefact: Artefact


def adapt(setup: Setup, artefact: Artefact) -> Adapted:
    """Train the backbone on the MLM text, in place, and store its weights."""
    spec = setup.spec
    settings = spec.mlm
    masker = setup.masker
    model = setup.backbone.masked_lm
    train = setup.corpora.mlm_train
    validation = setup.corpora.mlm_validation
    if setup.writes:
        artefact.begin(setup.folder.path.name)

    steps = settings.steps(len(train.corpus) if masker else 0)
    types = None
    if settings.vocabulary and steps:
        types = types_with_mask(train.corpus, setup.vocabulary.mask_id)
        log.info(f"The MLM softmax covers the {len(types):,} token types of the text.")
    plan = optimisation(spec, "mlm", steps)
    fixed_mask = FixedValidationMask(setup.vocabulary, train.corpus)

    rates = None
    if masker and steps:
        if settings.head_warmup.steps:
            _warm_up_head(setup, types, artefact)

        callbacks = [masker, fixed_mask, *setup.components.callbacks["mlm"]]
        if settings.snapshots:
            callbacks.append(Snapshots(artefact.snapshots, settings.snapshots))
        objectives = setup.components.objectives
        lora = Lora(settings.lora.rank, settings.lora.alpha, settings.lora.layers, spec.mlm_seed)
        with training_only(model, settings.trainable, lora):
            module = MaskedLanguageModelling(model, plan, spec.mlm_seed, setup.fast_path, types, objectives)
            setup.trainer.fit(
                module,
                train,
                validation,
                settings.batch_size,
                callbacks=callbacks,
                checkpoint_folder=artefact.checkpoints,
                group_by_length=settings.group_by_length,
                validate_every=settings.validate_every,
            )

        if setup.writes:
            checkpoints.save(model.state_dict(), artefact.path / WEIGHTS)
        if setup.writes and isinstance(masker, PerTypeMasking):
            rates = token_rates.summarise(masker)
            token_rates.write(masker, artefact.path / TOKEN_RATES)
    else:
        module = MaskedLanguageModelling(model, plan, spec.mlm_seed, setup.fast_path)
        if validation:
            setup.trainer.validate(module, validation, [fixed_mask])

    summary = module.summary() | {"rates": rates, "hardware": setup.hardware()}
    summary["backbone_revision"] = setup.backbone.revision
    if setup.writes:
        artefact.seal(summary)
    return Adapted(setup.backbone, summary, artefact)


def _warm_up_head(setup: Setup, types: Tensor | None, artefact: Artefact) -> None:
    """Train the MLM head alone, in a phase of its own, under random masks whatever the run's masker."""
    spec = setup.spec
    settings = spec.mlm.head_warmup
    model = setup.backbone.masked_lm
    train = setup.corpora.mlm_train
    plan = replace(optimisation(spec, "mlm", settings.steps), learning_rate=settings.learning_rate)
    masker = RandomMasking(rate=0.15).prepare(setup.vocabulary, train.corpus, spec.mlm_seed)
    with training_only(model, "head"):
        module = HeadWarmup(model, plan, spec.mlm_seed, setup.fast_path, types)
        setup.trainer.fit(module, train, None, spec.mlm.batch_size, [masker], artefact.checkpoints)


def load_adapted(setup: Setup, artefact: Artefact) -> Adapted:
    """Give the backbone the weights of a stored MLM phase. One that trained nothing has none."""
    file = artefact.path / WEIGHTS
    if file.exists():
        log.info(f"Resuming after the MLM phase, which the store has as {artefact.key}.")
        _load_weights(setup.backbone, file)
    return Adapted(setup.backbone, artefact.manifest["summary"], artefact)


def rewind(adapted: Adapted, step: int) -> None:
    """Give the backbone the weights of one of the phase's snapshots."""
    steps = adapted.summary["steps"]
    if step > steps:
        raise InputError(f"finetune.from_step is {step}, but a callback ended the MLM phase at step {steps}.")
    if steps:
        log.info(f"Fine-tuning begins with the weights of MLM step {step:,} of {steps:,}.")
        _load_weights(adapted.backbone, snapshot_file(adapted.artefact.snapshots, step))


def _load_weights(backbone: Backbone, file: Path) -> None:
    weights = torch.load(file, map_location="cpu", mmap=True)
    backbone.masked_lm.load_state_dict(weights, strict=True)
