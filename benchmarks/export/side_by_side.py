"""Scores and times each model on one core: taskset -c 0 python -m benchmarks.export.side_by_side ...

It needs an idle machine. A model's time covers all that turns a list of texts into a list of labels.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fasttext
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

import typhoon
from benchmarks.auto.sheets import folder_of, read_csv, record
from benchmarks.export.arguments import parser_of
from benchmarks.export.rivals import SETS, fasttext_labels
from typhoon.hardware import core_count, cpu_name

_LEAST_SECONDS = 3
_WARM_UP_ROWS = 50


def measure(predict: Callable[[list[str]], Any], texts: pd.Series, labels: pd.Series) -> dict[str, Any]:
    predict(list(texts[:_WARM_UP_ROWS]))
    rows = 0
    started = time.perf_counter()
    cpu_started = time.process_time()
    while time.perf_counter() - started < _LEAST_SECONDS:
        predicted = predict(list(texts))
        rows += len(texts)
    seconds = time.perf_counter() - started
    return {
        "accuracy": accuracy_score(labels, predicted),
        "macro_f1": f1_score(labels, predicted, average="macro"),
        "rows_per_second": round(rows / seconds),
        "cores_used": (time.process_time() - cpu_started) / seconds,
    }


def megabytes(path: Path) -> float:
    return round(sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6, 1)


def measure_set(folder: Path, test: pd.DataFrame) -> dict[str, dict[str, Any]]:
    blend = typhoon.load(folder / "search", "cpu")
    found = {"blend": measure(blend.predict, test.text, test.label) | {"megabytes": megabytes(blend.folder)}}

    prompts = {"small": "", "tiny": "", "setfit-onnx": (folder / "setfit/prompt.txt").read_text()}
    for name, prompt in prompts.items():
        figures = measure(typhoon.load(folder / name).predict, prompt + test.text, test.label)
        check = json.loads((folder / name / "config.json").read_bytes())["export"]
        found[name] = figures | {"megabytes": check["megabytes"], "check": check}

    file = folder / "fasttext.bin"
    figures = measure(partial(fasttext_labels, fasttext.load_model(str(file))), test.text, test.label)
    found["fasttext"] = figures | {"megabytes": megabytes(file)}
    return found


def main() -> None:
    parser = parser_of(__doc__)
    given = parser.parse_args()
    if core_count() > 1:
        parser.error("start it on one core, with taskset -c 0")

    for name in SETS:
        test = read_csv(folder_of(given.data_root, name) / "test.csv")
        for model, figures in measure_set(given.models / f"{name}-0", test).items():
            record(given.records, {"set": name, "model": model, "processor": cpu_name()} | figures)


if __name__ == "__main__":
    main()
