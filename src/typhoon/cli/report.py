"""typhoon-report: tables, figures and a verdict from a sweep."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from typhoon.errors import InputError

_NOTES_SHOWN = 8


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="typhoon-report", description="Say whether the MLM phase helped and whether any masker won."
    )
    parser.add_argument(
        "source",
        type=Path,
        metavar="RUNS_DIR_OR_CSV",
        help="a folder with runs anywhere below it, or a CSV file of task,backbone,masker,seed,score",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--margin",
        type=float,
        help="the smallest difference that matters, in the scores' units (default: 0.01)",
    )
    reading = parser.add_argument_group("reading a file of scores")
    reading.add_argument("--encoding", help="default: utf-8")
    reading.add_argument("--separator", help="comma, semicolon, tab, pipe or one character")
    reading.add_argument(
        "--quoting", choices=["true", "false"], help="whether quotation marks enclose fields"
    )
    reading.add_argument("--sheet", help="the sheet of an .xlsx file")
    args = parser.parse_args(argv)
    if args.margin is not None and not 0 < args.margin < math.inf:
        parser.error("--margin must be a number above 0")

    # Imported late, so that --help is quick.
    from typhoon.analysis.report import analyse
    from typhoon.analysis.report_folder import write_report
    from typhoon.data.tables import ReadOptions

    try:
        quoting = args.quoting and args.quoting == "true"
        options = ReadOptions.from_task(vars(args) | {"quoting": quoting}, prefix="--")
        report = analyse(args.source, args.margin, options)
        page = write_report(report, args.out)
    except (InputError, OSError) as error:
        parser.exit(1, f"typhoon-report: {error}\n")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    print(report.summary())
    for note in report.notes[:_NOTES_SHOWN]:
        print(f"Note: {note}")
    if len(report.notes) > _NOTES_SHOWN:
        print(f"The page has all {len(report.notes)} notes.")
    print(f"Report: {page}")
