"""One process's part in a run: what comes before its stages, and what comes after them."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import torch
import yaml

from typhoon.data.sampler import Shard
from typhoon.files import atomic_write
from typhoon.hardware import choose_accelerator
from typhoon.launch.cluster import environment_of
from typhoon.launch.job import Job
from typhoon.launch.process_state import left_as_found, quieten_libraries
from typhoon.launch.run_log import logging_to
from typhoon.launch.tracking import log_result, tracking
from typhoon.store import identity
from typhoon.store.folder import describe
from typhoon.store.lineage import write_lineage
from typhoon.store.record import RESULTS_VERSION, Adaptation, Record
from typhoon.training.exports import Results
from typhoon.training.extra_text import corpus_source
from typhoon.training.model_card import model_card
from typhoon.training.setup import Setup, set_up
from typhoon.training.trainer import PhaseTrainer

log = logging.getLogger(__name__)

_LIBRARIES = ("typhoon-mlm", "torch", "transformers", "tokenizers", "lightning", "torchmetrics", "numpy")


@contextmanager
def prepared(job: Job, rank: int = 0, threads: int | None = None) -> Iterator[Setup]:
    """Yield a job's setup, with its folder begun and its logs open. The process is left as found."""
    with left_as_found(), logging_to(job.folder.log, quiet=rank > 0) as open_log:
        quieten_libraries()
        if threads:
            torch.set_num_threads(threads)
        torch.set_float32_matmul_precision("high" if job.spec.trainer.tf32 else "highest")
        trainer = _phase_trainer(job, rank)
        log.info(f"Run {job.folder.path}")
        for warning in job.warnings:
            log.warning(warning)
        setup = set_up(job.spec, job.data, job.documents, job.folder, trainer)

        # Only now, so that a mistake in the input leaves no unfinished run behind.
        config = yaml.safe_dump(job.config, sort_keys=False, allow_unicode=True)
        with atomic_write(job.folder.config) as partial:
            partial.write_text(config, encoding="utf-8")
        open_log()

        with tracking(job, enabled=setup.writes) as logger:
            trainer.logger = logger
            yield setup


def finish(job: Job, setup: Setup, results: Results) -> None:
    """Write the model's card, the adapted model's lineage and the run's record, and say how the run went."""
    warnings = job.warnings + setup.warnings + results.warnings
    record = record_of(job, setup.hardware(), results.entries | {"warnings": warnings})
    if job.folder.model.is_dir():
        with atomic_write(job.folder.model / "README.md") as partial:
            partial.write_text(model_card(record), encoding="utf-8")
    if job.folder.adapted_model.is_dir():
        write_lineage(job.folder.adapted_model, _lineage_after(job, Record.model_validate(record)))
    if setup.trainer.logger:
        log_result(setup.trainer.logger, record)
    job.folder.finish(record)

    for warning in results.warnings:  # the others were logged before the training
        log.warning(warning)
    if not job.is_draft:
        log.info(describe(record, job.folder))


def record_of(job: Job, hardware: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    """Make a run's record from its stages' parts of it."""
    examples = {"train": 0, "validation": 0, "test": 0}
    for name, split in job.data.splits.items():
        examples[name] = len(split.texts)
    examples["unlabelled"] = len(job.documents)
    if not job.spec.mlm.reads_corpus_alone:
        examples["unlabelled"] += job.data.unlabelled

    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        versions[name] = version(name)

    facts = {
        **job.names,
        "results_version": RESULTS_VERSION,
        "run_id": job.run_id,
        "seed": job.spec.seed,
        "adapted_from": job.lineage,
        "experiment": job.spec.experiment.name,
        "primary_comparison": job.spec.experiment.primary,
        "primary_metric": None,  # these two stay so without fine-tuning
        "metrics": {},
        "classes": job.data.classes,
        "examples": examples,
        "left_out": job.left_out,
        "data_fingerprint": job.data_fingerprint,
        "settings": job.settings,
        "sources": job.sources,
        "hardware": hardware,
        "versions": versions,
        "config": job.config,
    }
    return Record.model_validate(facts | results).model_dump(mode="json")


def _lineage_after(job: Job, record: Record) -> list[Adaptation]:
    """List the phases that made a run's adapted model: its backbone's, and then its own."""
    spec = job.spec
    if job.lineage and not spec.has_mlm:
        return job.lineage

    settings = identity.adapt_settings(spec, job.documents)
    settings.pop("mlm.seed", None)
    steps = record.mlm.steps
    tokens_seen = record.mlm.tokens_seen
    if spec.from_step is not None:
        settings["finetune.from_step"] = spec.from_step
        steps = spec.from_step
        tokens_seen = record.finetune.from_tokens_seen

    corpus = None
    if spec.mlm.reads_corpus_alone or not job.data.splits:
        corpus = corpus_source(job.documents)
    elif spec.has_mlm:
        settings["mlm.task"] = record.task
        settings["mlm.task_data"] = record.data_fingerprint

    own = Adaptation(
        run_id=record.run_id,
        backbone=record.backbone,
        masker=record.masker,
        seed=spec.mlm_seed,
        settings=dict(sorted(settings.items())),
        key=job.stages[0].key(),
        steps=steps,
        tokens_seen=tokens_seen or 0,
        corpus=corpus,
    )
    return [*job.lineage, own]


def _phase_trainer(job: Job, rank: int) -> PhaseTrainer:
    spec = job.spec
    devices = spec.trainer.devices
    if not isinstance(devices, list):
        devices = job.ranks // spec.trainer.num_nodes
    handled_here = {"tf32", "cuda_graphs", "accumulate_grad_batches", "enable_progress_bar"}
    arguments = spec.trainer.model_dump(exclude=handled_here)
    arguments["devices"] = devices
    arguments["accelerator"] = choose_accelerator(spec.trainer.accelerator, devices)
    return PhaseTrainer(
        arguments,
        Shard(rank, job.ranks, spec.trainer.accumulate_grad_batches),
        checkpoint_seconds=spec.checkpoint.every_seconds,
        evaluation_batch_size=spec.evaluate.batch_size,
        loader_workers=spec.speed.loader_workers,
        fixed_shapes=spec.speed.fixed_shapes,
        compile_mode=spec.speed.compile,
        cuda_graphs=spec.trainer.cuda_graphs,
        progress_bar=spec.trainer.enable_progress_bar,
        output_folder=job.folder.logs,
        cluster=environment_of(spec.trainer),
    )
