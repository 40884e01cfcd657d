"""A finished run's predictions for a user's table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from typhoon.data.read_options import ReadOptions
from typhoon.data.table import folded, listed
from typhoon.data.tables import DEFAULT_OPTIONS, Column, read_table, write_table
from typhoon.data.task_settings import as_list
from typhoon.data.writing import WRITERS
from typhoon.errors import InputError
from typhoon.runs.folder import RunFolder

BATCH_SIZE = 32


def predict_file(
    run: Path,
    source: Path,
    out: Path,
    columns: Sequence[Column] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> str:
    """Returns what to tell the user."""
    folder = RunFolder.around(run)
    record = folder.read_record()
    task = record["config"]["task"]
    trained_on = as_list(task["text"])
    if not folder.model.is_dir():
        raise InputError(f"{run} has no model: it ran with export.model=false, or without fine-tuning.")
    if columns is None:
        columns = trained_on
        options = replace(options, header=task["header"] if options.header is None else options.header)
    if len(columns) != len(trained_on):
        raise InputError(f"The model takes {len(trained_on)} text(s) a row, but --text names {len(columns)}.")
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"--out must end with one of {', '.join(WRITERS)}.")
    table = read_table(source, columns, options)
    if out.exists() and out.samefile(source):
        raise InputError("--out is the input file. Give another name, so that the input is kept.")

    texts = table.texts(columns)
    answers = classify(folder.model, [row for row in texts if all(row)])
    added = ["predicted_label", "probability"] if record["classes"] else ["predicted_score"]
    found = iter(answers)
    rows = [
        [*cells, *(next(found) if all(row) else [None] * len(added))]
        for cells, row in zip(table.rows, texts, strict=True)
    ]
    write_table(out, [*table.header, *(_unused(name, table.header) for name in added)], rows)
    empty = [number for number, row in zip(table.numbers, texts, strict=True) if not all(row)]
    note = f" {len(empty):,} have an empty text and no prediction: rows {listed(empty)}." if empty else ""
    return f"Wrote {len(rows):,} rows to {out}.{note}"


def classify(model_folder: Path, texts: Sequence[tuple[str, ...]]) -> list[tuple[Any, ...]]:
    """Each row's label and its probability or, from a regression, its score."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder).to(device)
    answers: list[tuple[Any, ...]] = [()] * len(texts)
    by_length = sorted(range(len(texts)), key=lambda row: sum(map(len, texts[row])))
    for start in range(0, len(texts), BATCH_SIZE):
        rows = by_length[start : start + BATCH_SIZE]
        columns = map(list, zip(*(texts[row] for row in rows), strict=True))
        with torch.inference_mode():
            logits = model(
                **tokenizer(*columns, truncation=True, padding=True, return_tensors="pt").to(device)
            ).logits
        for row, scores in zip(rows, logits.cpu().double(), strict=True):
            if len(scores) == 1:
                answers[row] = (float(scores),)
            else:
                answers[row] = model.config.id2label[int(scores.argmax())], float(scores.softmax(0).max())
    return answers


def _unused(name: str, header: Sequence[str]) -> str:
    taken = set(map(folded, header))
    while name in taken:
        name += "_new"
    return name
