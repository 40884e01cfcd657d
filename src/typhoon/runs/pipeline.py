"""One process's part in a run: continue MLM, fine-tune, and write the folder."""

import logging
from typing import Any

import torch

from typhoon.data.batches import Share
from typhoon.data.tasks import primary_metric
from typhoon.masking import MaskingStrategy, PerTypeMasking, Vocabulary
from typhoon.masking.validation import FixedValidationMask
from typhoon.models.backbone import Backbone
from typhoon.models.classification import Classification
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.metrics import score
from typhoon.models.packed_path import has_fast_path
from typhoon.runs import checkpoints, export, machine, token_rates
from typhoon.runs.building import build
from typhoon.runs.checks import has_finetuning, has_mlm
from typhoon.runs.engine import Engine, optimisation
from typhoon.runs.inputs import prepare
from typhoon.runs.job import Job
from typhoon.runs.record import NO_FINETUNING, describe, make_record
from typhoon.runs.tracking import log_result, tracking
from typhoon.sweeps.devices import rank_count

log = logging.getLogger(__name__)


class Pipeline:
    """Making one loads and checks everything, so bad input stops it before any training."""

    def __init__(self, job: Job, rank: int = 0, threads: int | None = None) -> None:
        self.job, self.config, self.folder = job, job.config, job.folder
        self.writes = rank == 0
        machine.quieten_libraries()
        machine.keep_freed_memory()
        if threads:
            torch.set_num_threads(threads)
        torch.set_float32_matmul_precision("high" if self.config["trainer"]["tf32"] else "highest")
        self.engine = _engine(job, rank)

        log.info(f"Run {self.folder.path}")
        self.backbone = Backbone(self.config["backbone"]["path"], self.config["seed"])
        texts_per_row = len(job.data.splits["train"].texts[0]) if job.data.splits else 1
        self.backbone.check_length(self.config["task"]["max_length"], texts_per_row)
        self.fast_path = self.config["speed"]["fast_path"] and has_fast_path(self.backbone.masked_lm)
        if self.config["speed"]["fast_path"] and not self.fast_path:
            log.info("This architecture has no tested fast path, so it takes the stock padded one.")
        self.inputs = prepare(job, self.backbone.tokenizer)
        self.vocabulary = Vocabulary.of(self.backbone.tokenizer)
        self.masker: MaskingStrategy | None = None
        if has_mlm(self.config):
            self.masker = build(self.config["masker"]).prepare(
                self.vocabulary,
                self.inputs.mlm_train.corpus,
                self.config["seed"],
                build(self.config["corruption"]),
            )

    def run(self) -> None:
        with tracking(self.job, enabled=self.writes) as self.engine.logger:
            mlm = self._mlm_once()
            phase, metrics = self._finetune() if has_finetuning(self.config) else (None, {})
            if not self.writes:
                return
            finetune = phase.summary() if phase else NO_FINETUNING
            record = make_record(self.job, mlm, finetune, metrics, self._hardware())
            if phase and self.config["export"]["model"]:
                export.save_classifier(phase.model, self.backbone.tokenizer, record, self.folder.model)
            log_result(self.engine.logger, record)
            self.folder.finish(record)
        log.info(describe(record, self.folder))

    def _mlm_once(self) -> dict[str, Any]:
        """Leaves the adapted weights in the backbone, from this attempt or an earlier one."""
        saved_at = self.folder.checkpoints / "adapted.ckpt"
        if saved_at.exists():
            log.info("Resuming after the MLM phase.")
            saved = torch.load(saved_at, map_location="cpu")
            self.backbone.masked_lm.load_state_dict(saved["weights"])
            summary = saved["summary"]
        else:
            summary = self._mlm()
            if self.writes and summary["steps"]:
                checkpoints.save(
                    {"weights": self.backbone.masked_lm.state_dict(), "summary": summary}, saved_at
                )
                for superseded in self.folder.checkpoints.glob("mlm-*.ckpt"):
                    superseded.unlink()
        if self.writes and (self.config["export"]["adapted_model"] or not has_finetuning(self.config)):
            self.backbone.save_adapted(self.folder.adapted_model)
        return summary

    def _mlm(self) -> dict[str, Any]:
        settings, train, validation = self.config["mlm"], self.inputs.mlm_train, self.inputs.mlm_validation
        plan = optimisation(settings, len(train.corpus) if self.masker else 0)
        phase = MaskedLanguageModelling(self.backbone.masked_lm, plan, self.config["seed"], self.fast_path)
        fixed_mask = FixedValidationMask(self.vocabulary, train.corpus)
        rates = None
        if self.masker and plan.steps:
            self.engine.fit(phase, train, validation, settings["batch_size"], [self.masker, fixed_mask])
            if isinstance(self.masker, PerTypeMasking):
                rates = token_rates.summarise(self.masker)
                if self.writes:
                    token_rates.write(self.masker, self.folder.token_rates)
        elif validation:
            self.engine.validate(phase, validation, [fixed_mask])
        return phase.summary() | {"rates": rates}

    def _finetune(self) -> tuple[Classification, dict[str, dict[str, float]]]:
        settings, splits = self.config["finetune"], self.inputs.splits
        phase = Classification(
            self.backbone.classifier(self.job.data.classes),
            optimisation(settings, len(splits["train"].corpus)),
            primary_metric(self.config["task"]),
            self.config["seed"],
            self.fast_path,
            torch.from_numpy(splits["train"].corpus.token_ids),
        )
        self.backbone.masked_lm.to("meta")  # frees its copy of the encoder
        self.engine.fit(phase, splits["train"], splits["validation"], settings["batch_size"])

        metrics = {}
        for name, examples in splits.items():
            if name == "train" or (name.startswith("test") and not self.config["evaluate"]["test"]):
                continue
            if name != "validation":
                self.engine.test(phase, examples)
            logits = phase.best["logits"] if name == "validation" else phase.test_logits
            if examples.labels is not None:
                metrics[name] = score(logits, torch.tensor(examples.labels))
            if self.writes:
                export.save_predictions(
                    logits, self.job.data.splits[name], self.folder.predictions / f"{name}.csv"
                )
        return phase, metrics

    def _hardware(self) -> dict[str, Any]:
        return {
            "device": machine.device_name(self.engine.trainer_arguments["accelerator"]),
            "devices": self.engine.share.ranks,
            "threads": torch.get_num_threads(),
            "precision": self.config["trainer"]["precision"],
            "fast_path": self.fast_path,
        }


def _engine(job: Job, rank: int) -> Engine:
    arguments, speed = dict(job.config["trainer"]), job.config["speed"]
    share = Share(rank, rank_count(arguments), arguments.pop("accumulate_grad_batches"))
    if not isinstance(arguments["devices"], list):
        arguments["devices"] = share.ranks
    arguments["accelerator"] = machine.choose_accelerator(arguments["accelerator"], arguments["devices"])
    del arguments["tf32"]
    return Engine(
        progress_bar=arguments.pop("enable_progress_bar"),
        trainer_arguments=arguments,
        share=share,
        checkpoint_folder=job.folder.checkpoints,
        checkpoint_seconds=job.config["checkpoint"]["every_seconds"],
        evaluation_batch_size=job.config["evaluate"]["batch_size"],
        loader_workers=speed["loader_workers"],
        fixed_shapes=speed["fixed_shapes"],
        compile_mode=speed["compile"],
    )
