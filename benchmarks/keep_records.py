"""Copies the records of finished runs: python -m benchmarks.keep_records outputs/paper results/paper

A record is all that a report needs. results/README.md says how a study goes on from its records.
"""

import argparse
import json
from pathlib import Path

BY_CLASS = ("per_class", "confusion")


def keep_records(runs: Path, kept: Path, small: bool) -> list[Path]:
    """Copy the records that `kept` lacks, and list the copies."""
    copies = []
    for source in sorted(runs.rglob("result.json")):
        place = source.relative_to(runs)
        is_hidden = any(part.startswith(".") for part in place.parts)  # the store, or a replaced run
        copy = kept / place
        if is_hidden or copy.exists():
            continue

        record = json.loads(source.read_text())
        if small:
            record = {field: value for field, value in record.items() if field not in BY_CLASS}
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(json.dumps(record) + "\n")
        copies.append(copy)
    return copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("kept", type=Path)
    parser.add_argument("--small", action="store_true", help=f"leaves out {' and '.join(BY_CLASS)}")
    given = parser.parse_args()
    for copy in keep_records(given.runs, given.kept, given.small):
        print(copy)


if __name__ == "__main__":
    main()
