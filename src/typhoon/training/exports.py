"""What each stage's result adds to the run's folder and to its record. Only one process of a run writes."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from typhoon.files import link_or_copy
from typhoon.tables.writing import write_table
from typhoon.tasks.kind import Outcome, Outputs, TaskKind
from typhoon.tasks.splits import Split
from typhoon.training.adapt import TOKEN_RATES, Adapted
from typhoon.training.advice import NOTHING_MEASURED, too_little_training_warnings
from typhoon.training.evaluate import Evaluated
from typhoon.training.finetune import MODEL, Finetuned
from typhoon.training.overlap import describe_overlap, measure_overlap
from typhoon.training.scorer import Scorer
from typhoon.training.setup import Setup, mlm_length
from typhoon.training.trainer import tokens_seen

_PREDICTION_COLUMNS = ["row", "group", "label", "prediction", "probability", "file", "file_row"]


@dataclass(frozen=True)
class Results:
    """Some entries of a run's record, and warnings about them."""

    entries: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __add__(self, other: "Results") -> "Results":
        return Results(self.entries | other.entries, self.warnings + other.warnings)


def export_adapted(setup: Setup, adapted: Adapted) -> Results:
    """Copy the token rates and save the adapted model, if they are wanted."""
    if not setup.writes:
        return Results()
    spec = setup.spec
    rates = adapted.artefact.path / TOKEN_RATES
    if spec.export.token_rates and rates.exists():
        shutil.copyfile(rates, setup.folder.token_rates)
    if spec.saves_adapted_model:
        adapted.backbone.save_adapted(setup.folder.adapted_model, mlm_length(spec, adapted.backbone))

    phase = adapted.summary | {"key": adapted.artefact.key}
    phase["tokens_seen"] = _tokens_seen(setup, adapted.summary["steps"])
    # The hub may have moved on since stored weights were trained.
    has_stored_weights = phase["steps"] and "backbone_revision" in phase
    revision = phase["backbone_revision"] if has_stored_weights else setup.backbone.revision
    return Results({"mlm": phase, "backbone_revision": revision})


def export_finetuned(setup: Setup, finetuned: Finetuned, adapted: Adapted) -> Results:
    """Give the run's folder the stored model, if it is wanted."""
    if not setup.writes:
        return Results()
    if setup.spec.export.model:
        shutil.rmtree(setup.folder.model, ignore_errors=True)  # an interrupted attempt's
        shutil.copytree(finetuned.artefact.path / MODEL, setup.folder.model, copy_function=_share_weights)

    from_step = setup.spec.from_step
    if from_step is None:
        from_step = adapted.summary["steps"]
    phase = finetuned.summary | {"key": finetuned.artefact.key, "from_step": from_step}
    phase["from_tokens_seen"] = _tokens_seen(setup, from_step)
    return Results({"finetune": phase}, too_little_training_warnings(setup.spec, finetuned.summary))


def export_evaluated(setup: Setup, evaluated: Evaluated) -> Results:
    """Write the predictions, and put the scores beside their baselines and details."""
    if not setup.writes:
        return Results()
    scorer = Scorer(setup)
    kind = scorer.tuned_kind(evaluated.logits.get("validation"))
    training_labels = setup.task.splits["train"].labels or []
    entries: dict[str, Any] = {"metrics": evaluated.metrics, "primary_metric": scorer.metric}
    warnings = [] if evaluated.metrics else [NOTHING_MEASURED]

    for name, logits in evaluated.logits.items():
        split = setup.task.splits[name]
        outputs = scorer.outputs(name, logits)
        if name != "train":
            _write_predictions(kind, outputs, split, setup.folder.predictions / f"{name}.csv")
        if split.labels is None:
            continue

        baseline = kind.baseline(training_labels, split.labels)
        if name != "train":
            overlap = measure_overlap(setup.task, name, kind, outputs)
            details = {"baseline": baseline, "overlap": overlap} | kind.details(outputs, split.labels)
            for key, value in details.items():
                entries.setdefault(key, {})[name] = value
            if overlap["copies"]:
                warnings.append(describe_overlap(name, overlap, scorer.metric))

        if name in ("train", "validation"):  # advice from a test split would tune on it
            predictions = [prediction for prediction, _ in kind.decode(outputs)]
            scores = kind.score(outputs, split.labels)
            length_setting = setup.spec.finetune.length_setting
            outcome = Outcome(
                training_labels,
                split.labels,
                predictions,
                scorer.metric,
                scores,
                baseline,
                name,
                length_setting,
            )
            warnings += kind.weaknesses(outcome)
    return Results(entries, warnings)


def _tokens_seen(setup: Setup, steps: int) -> int:
    return tokens_seen(setup.corpora.mlm_train.corpus, setup.spec.mlm, setup.spec.mlm_seed, steps)


def _share_weights(source: str, target: str) -> None:
    """Link the weights, which are large, and copy the small files, which a user may edit."""
    if source.endswith(".safetensors"):
        link_or_copy(source, target)
    else:
        shutil.copyfile(source, target)


def _write_predictions(kind: TaskKind, outputs: Outputs, split: Split, path: Path) -> None:
    rows = []
    for row, (prediction, probability) in enumerate(kind.decode(outputs)):
        label = split.labels[row] if split.labels else None
        file_row = split.numbers[row] if split.numbers else None
        rows.append((row, split.groups[row], label, prediction, probability, split.source, file_row))
    write_table(path, _PREDICTION_COLUMNS, rows)
