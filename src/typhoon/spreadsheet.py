"""Keeps text in a CSV file from running as a formula when a spreadsheet opens it."""

import re

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that starts like a formula. A plain signed number stays as it is."""
    return f"'{cell}" if _FORMULA_START.match(cell) and not _NUMBER.fullmatch(cell) else cell
