"""The list of all classes that a user may give, and the text by which a class's name can teach a model."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from typhoon.errors import InputError
from typhoon.tables.options import ReadOptions
from typhoon.tables.reading import FORMATS_WITH_KEYS, READERS, read_lines, read_table
from typhoon.tables.rows import MAX_CLASSES, as_seen, is_blank, listed
from typhoon.tasks.spelling import label_name, trimmed

_NAME_HEADINGS = {"name", "names", "class", "classes", "class name", "label", "labels", "topic", "category"}
_DESCRIPTION_HEADINGS = {"description", "descriptions", "definition", "meaning"}
_WORDS_OF_CODES = {"label", "class", "category", "cat", "topic", "type", "group", "cluster", "code"}
_BETWEEN_WORDS = re.compile(r"[\s_]+|(?<=[a-z])(?=[A-Z])|(?<=\w)[-./](?=\w)")
_LETTERS = re.compile(r"[^\W\d_]+")


def read_class_list(given: Any, label_columns: Sequence[object]) -> tuple[list[Any], dict[str, str]]:
    """Return the classes, and the descriptions of those that have one.

    Args:
        given: A file, a list of names, or descriptions by name.
        label_columns: The sheet's, one of which may head the file's names.
    """
    if isinstance(given, str | PathLike):
        lines = _read_file(Path(given).expanduser(), label_columns)
    elif isinstance(given, Mapping):
        lines = list(given.items())
    else:
        return list(given), {}

    names = []
    descriptions = {}
    for name, description in lines:
        names.append(label_name(trimmed(str(name))))
        if not is_blank(description):
            descriptions[names[-1]] = str(description).strip()
    if not 2 <= len(names) <= MAX_CLASSES:
        found = listed(names, 3) or "none"
        raise InputError(f"The list of classes needs 2 to {MAX_CLASSES:,} names, and has {found}.")
    return names, descriptions


def _read_file(file: Path, label_columns: Sequence[object]) -> list[tuple[Any, Any]]:
    suffix = file.suffix.lower()
    options = ReadOptions(header=suffix in FORMATS_WITH_KEYS, prefix="--")
    if suffix == ".txt" or suffix not in READERS:
        rows = [line.split("\t", 1) for (line,) in read_lines(file, options).rows]
    else:
        table = read_table(file, [1], options)
        rows = [table.header, *table.rows] if table.has_header else table.rows
    rows = [[*row, None] for row in rows]  # so that every row has a second cell

    name_headings = _NAME_HEADINGS | set(map(as_seen, label_columns))
    rows = rows[_title_rows(rows, name_headings) :]

    name_column = 0
    description_column = 1
    if rows and (suffix in FORMATS_WITH_KEYS or _has_header(rows, name_headings)):
        headings = list(map(as_seen, rows.pop(0)))
        name_column = _first_among(headings, name_headings, 0)
        description_column = _first_among(headings, _DESCRIPTION_HEADINGS, 0 if name_column else 1)
        if name_column and description_column == 0 and headings[0] not in _DESCRIPTION_HEADINGS:
            description_column = -1  # the names follow something else, such as their numbers

    named = [row for row in rows if not is_blank(row[name_column])]
    return [(row[name_column], row[description_column]) for row in named]


def _title_rows(rows: list[list[Any]], name_headings: set[str]) -> int:
    """Count the rows above the list. It takes both headings to tell, as a class may be called `topic`."""
    for place, row in enumerate(rows):
        headings = set(map(as_seen, row))
        if headings & name_headings and headings & _DESCRIPTION_HEADINGS:
            return place
    return 1 if rows and str(rows[0][0]).startswith("sep=") else 0  # Excel's note of the separator


def _has_header(rows: list[list[Any]], name_headings: set[str]) -> bool:
    """Go by the usual headings or, in another language, by one word above descriptions of several."""
    headings = set(map(as_seen, rows[0]))
    if headings & (name_headings | _DESCRIPTION_HEADINGS):
        return True
    first, *others = (len(str(row[1] or "").split()) for row in rows)
    return first == 1 and bool(others) and median(others) >= 3


def _first_among(headings: list[str], wanted: set[str], default: int) -> int:
    return next((place for place, heading in enumerate(headings) if heading in wanted), default)


def class_text(name: str, description: str | None) -> str | None:
    """Spell a class as a row that it could have. None for a code, such as LABEL_7, with no description."""
    if _is_code(name):
        return description
    words = _BETWEEN_WORDS.sub(" ", name).strip()
    return f"{words}: {description}" if description else words


def _is_code(name: str) -> bool:
    shortest_word = 4 if re.search(r"\d", name) else 2
    for word in _LETTERS.findall(name):
        if not word.isascii() or (len(word) >= shortest_word and word.lower() not in _WORDS_OF_CODES):
            return False
    return True
