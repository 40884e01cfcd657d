"""From a spec to a named piece of work. It needs no torch, so finished runs are found quickly."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from typhoon.config import spec_of
from typhoon.data.documents import Documents
from typhoon.errors import InputError
from typhoon.extras import require_extra
from typhoon.spec import RunSpec
from typhoon.spec.devices import rank_count, visible_gpus
from typhoon.store import identity
from typhoon.store.artefacts import Artefact
from typhoon.store.folder import RunFolder, is_whole_model
from typhoon.store.hashes import digest
from typhoon.store.lineage import read_lineage
from typhoon.store.record import RESULTS_VERSION, Adaptation, DamagedRecord
from typhoon.tasks.loading import load_task
from typhoon.tasks.splits import TaskData
from typhoon.training.extra_text import extra_documents
from typhoon.training.keys import Stage, stages_of
from typhoon.training.scored_rows import without_pretraining_text


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    data: TaskData  # without splits for task=none
    documents: Documents  # further text for the MLM phase
    names: dict[str, str]  # of the task, the backbone and the masker
    settings: identity.Settings
    data_fingerprint: str
    run_id: str
    folder: RunFolder
    stages: list[Stage]
    lineage: list[Adaptation]  # the earlier phases that made the backbone
    left_out: dict[str, int]  # by split, the rows that are not scored as the pretraining text has them
    warnings: list[str]  # about those rows
    is_draft: bool = False  # whether it only makes the parts that a finished run lacks

    @property
    def config(self) -> dict[str, Any]:
        return self.spec.as_config()

    @property
    def ranks(self) -> int:
        """How many processes train it, over all nodes."""
        return self.spec.trainer.ranks

    @property
    def artefacts(self) -> list[Artefact]:
        """Each stage's place in the store."""
        store = Path(self.spec.store.dir or Path(self.spec.output_root, ".store")).expanduser()
        return [stage.artefact(store) for stage in self.stages]

    @property
    def sources(self) -> dict[str, str]:
        """Hashes of the user's own code, and of the files that it is given."""
        hashes: dict[str, str] = {}
        for stage in self.stages:
            hashes |= stage.reads.get("sources", {})
        return hashes

    def why_void(self) -> str | None:
        """Say why the folder's record cannot stand for this run, if it has one that cannot."""
        if not self.folder.is_finished():
            return None
        try:
            record = self.folder.read()
        except DamagedRecord:
            return f"{self.folder.record} is damaged."
        if record.results_version < RESULTS_VERSION:
            return (
                "An earlier Typhoon made this run, and faults that could change its result are mended since."
            )
        if record.sources != self.sources:
            return "Your code or its files have changed, or an earlier Typhoon made this run with them."
        return None

    def lacking(self) -> list[Path]:
        """List what was asked of a finished run and is missing or damaged."""
        spec = self.spec
        folder = self.folder
        wanted_models = []
        if spec.export.model and spec.has_finetuning:
            wanted_models.append(folder.model)
        if spec.saves_adapted_model:
            wanted_models.append(folder.adapted_model)
        lacking = [path for path in wanted_models if not is_whole_model(path)]

        record = folder.read()
        wants_token_rates = spec.export.token_rates and record.mlm.rates
        if wants_token_rates and not folder.has_whole_token_rates(record):
            lacking.append(folder.token_rates)
        return lacking

    def is_done(self) -> bool:
        return self.folder.is_finished() and not self.why_void() and not self.lacking()


def plan(composed: RunSpec | DictConfig, given: Mapping[str, Any] | None = None) -> Job:
    """Check the settings, read the data, and name the run.

    Args:
        composed: The run's settings.
        given: Splits that are not named in the settings, such as `{"train": a_data_frame}`.
    """
    spec = composed if isinstance(composed, RunSpec) else spec_of(composed)
    _check_devices(spec)
    _check_extras(spec)
    data = TaskData({}, ()) if spec.task.name == "none" else load_task(spec.task, given, spec.seed)
    documents = extra_documents(spec, data)
    lineage = read_lineage(Path(spec.backbone.path)) if spec.backbone.pretrained else []
    corpus = documents if spec.mlm.reads_corpus_alone else None
    scored = without_pretraining_text(spec, data, given, corpus, lineage)
    data = scored.data
    if spec.has_finetuning:
        _check_finetuning(spec, data)

    settings = identity.run_settings(spec, data, documents)
    fingerprint = data.fingerprint()
    scores_test = spec.evaluate.test and spec.has_finetuning and "test" in data.splits
    run_id = digest([settings, fingerprint, spec.seed, scores_test])

    names = {
        "task": spec.task.name,
        "backbone": identity.backbone_name(spec.backbone),
        "masker": identity.masker_name(spec.masker),
    }
    task, backbone, masker = map(identity.folder_name, names.values())
    root = Path(spec.runs_dir or spec.output_root).expanduser()
    folder = RunFolder(root / task / backbone / f"{masker}-seed{spec.seed}-{run_id}")
    stages = stages_of(spec, data, documents)
    return Job(
        spec,
        data,
        documents,
        names,
        settings,
        fingerprint,
        run_id,
        folder,
        stages,
        lineage,
        scored.left_out,
        scored.warnings,
    )


def _check_devices(spec: RunSpec) -> None:
    trainer = spec.trainer
    if spec.launcher.engine == "local" and rank_count(vars(trainer)) > 1:
        raise InputError(
            "launcher=local gives each job one device, but this trainer asks for several. Run the same "
            "command with launcher=serial for DDP jobs in turn, or trainer.devices=1 for jobs side by side."
        )
    if spec.speed.compile in (None, "default") or trainer.accumulate_grad_batches == 1:
        return
    if trainer.accelerator in ("gpu", "cuda") or visible_gpus(trainer.accelerator):
        raise InputError(
            f"speed.compile={spec.speed.compile} uses CUDA graphs, which overwrite accumulated gradients. "
            "Set speed.compile=default, or trainer.accumulate_grad_batches=1."
        )


def _check_extras(spec: RunSpec) -> None:
    if spec.has_mlm and spec.mlm.trainable == "lora":
        require_extra("lora", "mlm.trainable=lora")
    if (spec.logger.target or "").endswith("WandbRunLogger"):
        require_extra("wandb", "logger=wandb")


def _check_finetuning(spec: RunSpec, data: TaskData) -> None:
    train = data.splits["train"]
    data.kind.fitted(train.labels or [], spec.finetune.class_weights, train.texts)  # it checks the weights
    if "validation" in data.splits:
        return
    for key, callback in spec.callbacks_of("finetune").items():
        monitor = callback.call.get("monitor")
        if "validation" in str(monitor):
            raise InputError(
                f"{key} monitors {monitor}, but this run has no validation split. Raise "
                "task.validation_share, or set task.validation to a file."
            )
