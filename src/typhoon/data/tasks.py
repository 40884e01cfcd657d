"""From a task's config to its texts and labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from typhoon.data.examples import NO_LABEL, Examples, examples_in, label_name
from typhoon.data.holdout import validation_rows
from typhoon.data.labels import find_classes, lone_class_notes, targets
from typhoon.data.sources import read_source
from typhoon.data.table import Table, folded, listed
from typhoon.data.task_data import Split, TaskData
from typhoon.data.task_settings import TaskSettings
from typhoon.errors import InputError
from typhoon.scores import metric_names

_SPLIT_ORDER = ("train", "validation", "validation_mismatched", "test", "test_mismatched")


def primary_metric(task: Mapping[str, Any]) -> str:
    return task.get("primary_metric") or ("pearson" if task.get("regression") else "macro_f1")


def load_task(task: Mapping[str, Any]) -> TaskData:
    """`task` is the resolved `task` section of the config."""
    settings = TaskSettings.from_task(task)
    source = read_source(settings)
    declared = [] if settings.regression else list(map(label_name, settings.classes or source.classes))
    examples = _examples(source.tables, settings, declared)
    notes = source.notes + [note for split in examples.values() for note in split.notes]

    train = examples["train"]
    classes = None if settings.regression else find_classes(train, declared, settings.positive_class)
    names = classes.names if classes else ()
    if (metric := primary_metric(task)) not in (metrics := metric_names(len(names))):
        kind = f"a task with {len(names)} classes" if names else "a regression"
        raise InputError(f"task.primary_metric={metric} does not suit {kind}. Choose from {listed(metrics)}.")

    splits = {
        name: Split(rows.texts, classes.indices(rows) if classes else targets(rows), _groups(rows, settings))
        for name, rows in examples.items()
    }
    if classes:
        _check_training_covers(splits, examples)
        notes += lone_class_notes(train)
    if "validation" not in splits:
        splits |= _hold_out(splits["train"], settings, train.source)
        notes.append(
            f"No validation data was given, so {len(splits['validation'].texts):,} training rows were set "
            "aside: stratified, with identical texts on one side, and the same for every seed."
        )
    return TaskData({name: splits[name] for name in _SPLIT_ORDER if name in splits}, names, notes)


def _examples(tables: dict[str, Table], settings: TaskSettings, declared: list[str]) -> dict[str, Examples]:
    # Among the indices of declared classes, -1 marks a row that has no label, as on the hub.
    missing = {"", NO_LABEL} if declared and NO_LABEL not in declared else {""}
    examples = {name: examples_in(table, settings, missing) for name, table in tables.items()}
    minus_one_is_a_class = not settings.regression and NO_LABEL in (examples["train"].labels or [])
    for name, rows in examples.items():
        if rows.labels and set(rows.labels) == {NO_LABEL} and not minus_one_is_a_class:
            examples[name] = replace(rows, labels=None)
        if examples[name].labels is None and not name.startswith("test"):
            raise InputError(f"{rows.source} has no labels in column {settings.label!r}, which {name} needs.")
    if not tables["train"].has_header and settings.options.header is None:
        _check_first_row_is_data(examples["train"], settings)
    return examples


def _check_first_row_is_data(train: Examples, settings: TaskSettings) -> None:
    """A header read as data would make a class of the label column's name."""
    first, *others = train.labels or [""]
    if not settings.regression and first not in others:
        raise InputError(
            f"{train.first_row_with(first)}: no other row has the label {listed([first])}. If this row is a "
            "header, set task.header=true. If it is an example, set task.header=false."
        )


def _check_training_covers(splits: dict[str, Split], examples: dict[str, Examples]) -> None:
    """A declared class may be missing from the training data, but then no other split may have it."""
    trained = set(splits["train"].labels or [])
    for name, split in splits.items():
        for label, index in zip(examples[name].labels or [], split.labels or [], strict=True):
            if index not in trained:
                where = examples[name].first_row_with(label)
                raise InputError(f"{where}: the label {label!r} is never seen in training.")


def _groups(examples: Examples, settings: TaskSettings) -> list[int]:
    if not settings.group_by_first_text:
        return list(range(len(examples.texts)))
    group_of: dict[str, int] = {}
    groups = []
    for text, *_ in examples.texts:
        for marker in settings.never_mask:
            text = text.replace(marker, "")
        groups.append(group_of.setdefault(folded(text), len(group_of)))
    return groups


def _hold_out(train: Split, settings: TaskSettings, source: str) -> dict[str, Split]:
    chosen = validation_rows(train, settings.validation_share, settings.regression)
    if not chosen:
        raise InputError(
            f"{source} has too few different texts to set some aside for validation. Add rows, raise "
            "task.validation_share, or set task.validation to a file."
        )

    def part(rows: list[int]) -> Split:
        labels: Any = train.labels
        groups = [train.groups[row] for row in rows] if settings.group_by_first_text else range(len(rows))
        return Split([train.texts[row] for row in rows], [labels[row] for row in rows], list(groups))

    rest = [row for row in range(len(train.texts)) if row not in chosen]
    return {"train": part(rest), "validation": part(sorted(chosen))}
