"""Times a second round of labelling: python -m benchmarks.auto.second_round DATA_ROOT RECORDS --first DIR

It fills in label_next, types the same command again, and stops that once a new model serves.
It needs an idle machine.
"""

import itertools
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd

import typhoon
from benchmarks.auto.sheets import is_recorded, parser_of, read_csv, read_set, record, scores_of
from benchmarks.auto.timed import command_for
from typhoon.auto.handover import TAKEOVER
from typhoon.auto.typed_labels import NEW
from typhoon.hardware import device_name
from typhoon.inference.manifest import read_blend_file

_MINUTES = 5
_FIRST_ROW = 2  # its number in a sheet, below the header


def fill_in(search: Path, rows: pd.DataFrame) -> None:
    file = search / "label_next.csv"
    label_next = read_csv(file)
    places = label_next.row.astype(int) - _FIRST_ROW
    labels = rows.label.iloc[places]
    is_known = labels.isin(read_blend_file(search / "model").classes)
    label_next["your_label"] = labels.where(is_known, f"{NEW} " + labels).tolist()
    label_next.to_csv(file, index=False)


def seconds_to_takeover(folder: Path) -> float | None:
    """None if the earlier model serves to the end."""
    started = time.monotonic()
    command = command_for(folder, _MINUTES)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as search:
        for line in search.stdout or ():
            seconds = time.monotonic() - started
            print(f"{seconds:5.1f} s  {line}", end="")
            if TAKEOVER in line:
                search.kill()
                return seconds
    if search.returncode:
        raise subprocess.CalledProcessError(search.returncode, command)
    return None


def measure(folder: Path, rows: pd.DataFrame, scored: pd.DataFrame) -> dict[str, Any]:
    fill_in(folder / "search", rows)
    seconds = seconds_to_takeover(folder)

    model = typhoon.load(folder / "search")
    return scores_of(model.predict_proba(scored.text), model.classes, scored.label) | {
        "seconds": seconds,
        "processor": device_name("cpu"),
        "members": [member.name for member in read_blend_file(model.folder).members],
    }


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--first", type=Path, required=True, help="the --keep of benchmarks.auto.timed")
    given = parser.parse_args()
    for draw, name in itertools.product(given.draws, given.sets):
        settings = {"set": name, "split": given.split, "draw": draw}
        if not is_recorded(given.records, settings):
            rows, scored = read_set(given.data_root, name, given.split, whole=True)
            with tempfile.TemporaryDirectory() as scratch:
                shutil.copytree(given.first / f"{name}-{draw}", scratch, dirs_exist_ok=True)
                record(given.records, settings | measure(Path(scratch), rows, scored))


if __name__ == "__main__":
    main()
