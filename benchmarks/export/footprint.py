"""Measures an export's start and memory: python -m benchmarks.export.footprint DATA_ROOT RECORDS --models DIR

It needs an idle machine, and GNU time.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.auto.sheets import folder_of, read_csv, record

_STARTS = 9


def run(command: list[Any], folder: Path) -> tuple[float, float]:
    """Give a command's seconds, and its peak memory in megabytes."""
    started = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e6


def new_environment(folder: Path) -> Path:
    venv.create(folder, with_pip=True)
    python = folder / "bin/python"
    subprocess.run([python, "-m", "pip", "install", "-q", "onnxruntime", "tokenizers", "numpy"], check=True)
    return python


def first_answer(python: Path, export: Path) -> dict[str, float]:
    """Run the lines of an export's card, in a new process each time."""
    (code,) = re.findall(r"```python\n(.*?)```", (export / "README.md").read_text(), re.DOTALL)
    seconds, megabytes = zip(*(run([python, "-I", "-c", code], export) for _ in range(_STARTS)), strict=True)
    return {"seconds": statistics.median(seconds), "megabytes": max(megabytes)}


def long_file(export: Path, test_file: Path, rows: int, scratch: Path) -> dict[str, float]:
    """Send a CSV file of so many rows through typhoon-predict, into JSON Lines."""
    read_csv(test_file).sample(rows, replace=True, random_state=0).to_csv(scratch / "long.csv", index=False)
    program = [sys.executable, "-c", "from typhoon.cli.predict import main; main()"]
    seconds, megabytes = run([*program, export.resolve(), "long.csv", "--out", "long.jsonl"], scratch)
    with (scratch / "long.jsonl").open() as answers:
        assert sum(1 for _ in answers) == rows
    return {"seconds": seconds, "megabytes": megabytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        python = new_environment(Path(scratch, "environment"))
        for name in ("banking77", "tweet_emotion", "thucnews_zh"):
            for size in ("tiny", "small"):
                figures = first_answer(python, given.models / f"{name}-0" / size)
                record(given.records, {"set": name, "model": size, "rows": 1} | figures)

        export = given.models / "banking77-0/tiny"
        test_file = folder_of(given.data_root, "banking77") / "test.csv"
        for rows in (100_000, 1_000_000):
            figures = long_file(export, test_file, rows, Path(scratch))
            record(given.records, {"set": "banking77", "model": "tiny", "rows": rows} | figures)


if __name__ == "__main__":
    main()
