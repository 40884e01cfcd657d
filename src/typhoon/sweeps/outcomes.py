"""How jobs ended, and the table that says so."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from typhoon.runs.folder import RunFolder


class Status(StrEnum):
    FINISHED = "finished"
    SKIPPED = "skipped"
    FAILED = "failed"
    TO_DO = "to do"  # in a dry run


@dataclass(frozen=True)
class Outcome:
    status: Status
    note: str = ""  # a score, a reason for skipping, or a failure's cause
    path: Path | None = None  # the run's folder, or a failure's log

    @classmethod
    def failed(cls, cause: str, folder: RunFolder | None) -> "Outcome":
        return cls(Status.FAILED, cause, folder.log if folder and folder.log.exists() else None)


def summary(labels: Sequence[str], outcomes: Sequence[Outcome]) -> str:
    width = max(map(len, labels))
    lines = ["", f"job  {'status':<8}  settings"]
    for number, (label, outcome) in enumerate(zip(labels, outcomes, strict=True)):
        failed = outcome.status is Status.FAILED
        lines.append(
            f"{number:>3}  {outcome.status:<8}  {label:<{width}}  {'' if failed else outcome.note}".rstrip()
        )
        if failed:
            lines.append("     cause: " + outcome.note.replace("\n", "\n            "))
            lines.append(f"     log:   {outcome.path or 'none, as the job did not start'}")
    counts = Counter(outcome.status for outcome in outcomes)
    shown = [status for status in Status if counts[status] or status is not Status.TO_DO]
    return "\n".join([*lines, "", ", ".join(f"{counts[status]} {status}" for status in shown)])
