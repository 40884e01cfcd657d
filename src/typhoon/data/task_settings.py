"""The `task.*` settings that decide a task's examples, checked. conf/task/custom.yaml explains each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from typhoon.data.read_options import ReadOptions
from typhoon.data.table import Column, folded
from typhoon.errors import InputError


@dataclass(frozen=True)
class TaskSettings:
    text: list[Column]
    label: Column
    files: dict[str, str]  # by split
    data_dir: str | None
    hub: str | None
    hub_config: str | None
    synthetic: bool
    classes: list[Any]
    positive_class: Any
    regression: bool
    never_mask: list[str]
    group_by_first_text: bool
    validation_share: float
    options: ReadOptions

    @classmethod
    def from_task(cls, task: Mapping[str, Any]) -> Self:
        return cls(
            text=as_list(task.get("text", "text")),
            label=task.get("label", "label"),
            files={split: path for split in ("train", "validation", "test") if (path := _name(task, split))},
            data_dir=_name(task, "data_dir"),
            hub=_name(task, "hub"),
            hub_config=_name(task, "hub_config"),
            synthetic=_switch(task, "synthetic"),
            classes=as_list(task.get("classes")),
            positive_class=task.get("positive_class"),
            regression=_switch(task, "regression"),
            never_mask=[str(marker) for marker in as_list(task.get("never_mask"))],
            group_by_first_text=_switch(task, "group_by_first_text"),
            validation_share=task.get("validation_share", 0.1),
            options=ReadOptions.from_task(task),
        )

    def __post_init__(self) -> None:
        if not 1 <= len(self.text) <= 2 or not all(map(_is_column, self.text)):
            raise InputError(f"task.text must be one or two column names or numbers from 1, not {self.text}.")
        if not _is_column(self.label):
            raise InputError(f"task.label must be a column name or a number from 1, not {self.label!r}.")
        if len(set(map(folded, [*self.text, self.label]))) <= len(self.text):
            raise InputError(f"task.text={self.text} and task.label={self.label} name one column twice.")
        if not isinstance(self.validation_share, float) or not 0 < self.validation_share < 1:
            raise InputError(
                f"task.validation_share must lie between 0 and 1, not {self.validation_share!r}."
            )
        if self.regression and (self.classes or self.positive_class is not None):
            raise InputError("With task.regression=true, task.classes and task.positive_class must be null.")


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_column(value: object) -> bool:
    return (isinstance(value, str) and bool(value.strip())) or (type(value) is int and value >= 1)


def _name(task: Mapping[str, Any], key: str) -> str | None:
    value = task.get(key)
    if isinstance(value, list | dict):
        raise InputError(f"task.{key} must be one name or path, not {value}.")
    return None if value is None else str(value)


def _switch(task: Mapping[str, Any], key: str) -> bool:
    if not isinstance(value := task.get(key, False), bool):
        raise InputError(f"task.{key} must be true or false, not {value!r}.")
    return value
