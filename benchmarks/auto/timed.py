"""Runs typhoon-auto with its default settings: python -m benchmarks.auto.timed DATA_ROOT RECORDS

It needs an idle machine. It uses only the command and `typhoon.load`, so it also measures an earlier release.
"""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import typhoon
from benchmarks.auto.sheets import is_recorded, parser_of, read_set, record, scores_of, with_random_labels
from typhoon.hardware import device_name


def command_for(folder: Path, minutes: float) -> list[str | Path]:
    program = [sys.executable, "-c", "from typhoon.cli.auto import main; main()"]
    return [*program, folder / "sheet.csv", "--minutes", str(minutes), "--out", folder / "search"]


def measure(sheet: pd.DataFrame, scored: pd.DataFrame, minutes: float, folder: Path) -> dict[str, Any]:
    sheet.to_csv(folder / "sheet.csv", index=False)
    started = time.monotonic()
    subprocess.run(command_for(folder, minutes), check=True)
    seconds = round(time.monotonic() - started)

    model = typhoon.load(folder / "search")
    manifest = json.loads((model.folder / "blend.json").read_bytes())
    origin = manifest.get("origin", {})
    return scores_of(model.predict_proba(scored.text), model.classes, scored.label) | {
        "seconds": seconds,
        "processor": device_name("cpu"),
        "bfloat16": torch.cpu._is_avx512_bf16_supported(),
        "expected": origin.get("expected"),
        "interval": origin.get("interval"),
        "encoder": origin.get("encoders", {}).get("encoder"),
        "members": {member["name"]: member["weight"] for member in manifest["members"]},
    }


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps each search, as DIR/SET-DRAW/search")
    given = parser.parse_args()
    for draw, name in itertools.product(given.draws, given.sets):
        settings = {"set": name, "split": given.split, "draw": draw, "minutes": given.minutes}
        if not is_recorded(given.records, settings):
            rows, scored = read_set(given.data_root, name, given.split, whole=True)
            with tempfile.TemporaryDirectory() as scratch:
                figures = measure(with_random_labels(rows, draw), scored, given.minutes, Path(scratch))
                if given.keep:
                    shutil.copytree(scratch, given.keep / f"{name}-{draw}")
            record(given.records, settings | figures)


if __name__ == "__main__":
    main()
