"""A task's texts and labels, whatever they were read from."""

import hashlib
import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Split:
    texts: list[tuple[str, ...]]  # one text or a pair per row
    labels: list[int] | list[float] | None  # class indices, regression targets, or None if unlabelled
    groups: list[int]  # rows with one number share a sentence, and are resampled together


@dataclass(frozen=True)
class TaskData:
    splits: dict[
        str, Split
    ]  # "train" and "validation", then others; a name that starts with "test" is a test
    classes: tuple[str, ...]  # empty for regression; with two, the second is the positive class
    notes: list[str] = field(default_factory=list)  # for the summary: rows skipped and why, a split made here

    def fingerprint(self) -> str:
        """Depends on the examples and their order, not on the format or place they came from."""
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for name, split in sorted(self.splits.items()):
            digest.update(json.dumps([name, split.texts, split.labels]).encode())
        return digest.hexdigest()[:16]
