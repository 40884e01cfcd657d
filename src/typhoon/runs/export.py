"""The classifier's folder, and its predictions."""

import shutil
from pathlib import Path
from typing import Any

import yaml
from torch import Tensor
from transformers import PreTrainedModel

from typhoon.data.tables import write_table
from typhoon.data.task_data import Split
from typhoon.data.task_settings import as_list
from typhoon.runs.record import Record


def save_predictions(logits: Tensor, split: Split, path: Path) -> None:
    blank = [""] * len(logits)
    columns: dict[str, Any] = {
        "row": range(len(logits)),
        "group": split.groups,
        "label": split.labels or blank,
    }
    if logits.shape[1] == 1:
        columns |= {"prediction": logits[:, 0].tolist(), "probability": blank}
    else:
        probabilities = logits.double().softmax(1).amax(1)
        columns |= {"prediction": logits.argmax(1).tolist(), "probability": probabilities.tolist()}
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def save_classifier(model: PreTrainedModel, tokenizer: Any, record: Record, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # an interrupted attempt's
    model.save_pretrained(folder)
    tokenizer.model_max_length = record["config"]["task"]["max_length"]
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.save_pretrained(folder)
    (folder / "README.md").write_text(model_card(record), encoding="utf-8")


def _yaml_block(value: Any) -> str:
    """Indented as code, where no name or label can act as Markdown or HTML."""
    lines = yaml.safe_dump(value, sort_keys=False, allow_unicode=True).splitlines()
    return "\n".join(f"    {line}" for line in lines)


def model_card(record: Record) -> str:
    task = record["config"]["task"]
    about = {key: record[key] for key in ("task", "backbone", "masker", "seed", "classes", "examples")}
    is_pair = len(as_list(task["text"])) == 2
    example = '{"text": "The first text.", "text_pair": "The second."}' if is_pair else '"A text."'
    synthetic = (
        "\nIts training data is synthetic, so it is a demonstration only.\n" if task["synthetic"] else ""
    )
    return f"""---
library_name: transformers
pipeline_tag: text-classification
tags: [typhoon]
---

# A text {"classifier" if record["classes"] else "regressor"} trained with Typhoon

{_yaml_block(about)}
{synthetic}
## Use

Texts were cut to {task["max_length"]} tokens in training. `truncation=True` does the same.

    from transformers import pipeline
    pipeline("text-classification", model=THIS_FOLDER, truncation=True)({example})

## Scores

These are the weights of epoch {record["finetune"]["best_epoch"]}, the best by {record["primary_metric"]}.
That choice flatters the validation scores, and another seed would give other scores.

{_yaml_block(record["metrics"])}

## Settings

{_yaml_block(record["settings"])}
"""
