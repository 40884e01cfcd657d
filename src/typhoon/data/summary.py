"""What a run says about its data before it trains."""

from collections import Counter
from collections.abc import Mapping

from typhoon.data.task_data import Split, TaskData

_CLASSES_SHOWN = 10


def summarise(data: TaskData, truncated: Mapping[str, int]) -> list[str]:
    """One line per split, then the notes. `truncated` counts each split's rows beyond the maximum length."""
    width = max(map(len, data.splits))
    lines = []
    for name, split in data.splits.items():
        rows = len(split.texts)
        cut = f"{truncated[name]:,} truncated ({truncated[name] / rows:.1%}); " if name in truncated else ""
        lines.append(f"{name:<{width}} {rows:>7,} rows; {cut}{_balance(split, data.classes)}")
    return lines + data.notes


def overlap_warnings(data: TaskData) -> list[str]:
    """A pair recurs if both of its texts do."""
    trained = set(data.splits["train"].texts)
    return [
        f"{count:,} of {len(split.texts):,} {name} rows also occur in the training data, "
        "which can make scores on them too high."
        for name, split in data.splits.items()
        if name != "train" and (count := sum(text in trained for text in split.texts))
    ]


def _balance(split: Split, classes: tuple[str, ...]) -> str:
    labels = split.labels
    if labels is None:
        return "unlabelled"
    if not classes:
        return f"targets from {min(labels):g} to {max(labels):g}, mean {sum(labels) / len(labels):.3g}"
    counts = Counter(labels)
    shares = [f"{name} {counts[index] / len(labels):.1%}" for index, name in enumerate(classes)]
    if len(classes) <= _CLASSES_SHOWN:
        return ", ".join(shares)
    ranked = [shares[index] for index in sorted(range(len(classes)), key=lambda index: -counts[index])]
    return f"{len(classes):,} classes: {', '.join(ranked[:3])}, ..., {', '.join(ranked[-3:])}"
