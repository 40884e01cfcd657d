"""Cuts the few-label data sets into the studies' splits: python -m benchmarks.few_labels_splits DATA_ROOT

It reads `train.csv` and `test.csv` in each folder of `few_labels/`, and in `wild/trec` and
`wild/tweet_emotion` if they are there. The training rows must be shuffled. It writes
`few_labels_tuning/<name>/` with a validation file and `few_labels_test/<name>/` with the test file.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

from typhoon.outputs import OutputFolder

POOL_ROWS = 10_000
VALIDATION_ROWS = 1_500
FOLDERS = ("few_labels/*", "wild/trec", "wild/tweet_emotion")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    root = parser.parse_args().data_root
    folders = [file.parent for pattern in FOLDERS for file in root.glob(f"{pattern}/train.csv")]
    for folder in sorted(folders):
        train, test = (
            pd.read_csv(folder / name, dtype=str, keep_default_na=False) for name in ("train.csv", "test.csv")
        )
        files = {
            f"few_labels_tuning/{folder.name}/train.csv": train[:-VALIDATION_ROWS][:POOL_ROWS],
            f"few_labels_tuning/{folder.name}/validation.csv": train[-VALIDATION_ROWS:],
            f"few_labels_test/{folder.name}/train.csv": train[:POOL_ROWS],
            f"few_labels_test/{folder.name}/test.csv": test,
        }
        OutputFolder(root).write({name: partial(rows.to_csv, index=False) for name, rows in files.items()})


if __name__ == "__main__":
    main()
