"""Measures an export's start and memory: python -m benchmarks.export.footprint DATA_ROOT RECORDS --models DIR

It needs GNU time, and for the start an idle machine.
"""

import re
import statistics
import subprocess
import sys
import time
import venv
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.auto.sheets import folder_of, read_csv, record
from benchmarks.export.arguments import parser_of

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


def long_file(export: Path, test_file: Path, rows: int, scratch: Path) -> float:
    """Send a CSV file of so many rows through typhoon-predict, into JSON Lines, and give its megabytes."""
    read_csv(test_file).sample(rows, replace=True, random_state=0).to_csv(scratch / "long.csv", index=False)
    program = [sys.executable, "-c", "from typhoon.cli.predict import main; main()"]
    _, megabytes = run([*program, export.resolve(), "long.csv", "--out", "long.jsonl"], scratch)
    with (scratch / "long.jsonl").open() as answers:
        assert sum(1 for _ in answers) == rows
    return megabytes


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--part", choices=["start", "long_files"], required=True)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if given.part == "start":
            python = new_environment(Path(scratch, "environment"))
            for name, size in product(["banking77", "thucnews_zh"], ["tiny", "small"]):
                figures = first_answer(python, given.models / f"{name}-0" / size)
                record(given.records, {"set": name, "model": size} | figures)
        else:
            export = given.models / "clinc150-0/tiny"
            test_file = folder_of(given.data_root, "clinc150") / "test.csv"
            for rows in (100_000, 1_000_000):
                megabytes = long_file(export, test_file, rows, Path(scratch))
                record(given.records, {"rows": rows, "megabytes": megabytes})


if __name__ == "__main__":
    main()
