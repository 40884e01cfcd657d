"""Reads and writes a user's table. The extension picks the format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from typhoon.data.delimited import read_csv, read_tsv
from typhoon.data.limits import MAX_FILE_BYTES
from typhoon.data.read_options import ReadOptions
from typhoon.data.records import read_json, read_jsonl, read_parquet
from typhoon.data.table import Column, Table, check_row_count
from typhoon.data.workbook import read_xlsx
from typhoon.data.writing import write_table
from typhoon.errors import InputError

__all__ = ["READERS", "Column", "ReadOptions", "Table", "read_table", "readable", "write_table"]

READERS = {
    ".csv": read_csv,
    ".tsv": read_tsv,
    ".txt": read_tsv,
    ".jsonl": read_jsonl,
    ".json": read_json,
    ".parquet": read_parquet,
    ".xlsx": read_xlsx,
}
DEFAULT_OPTIONS = ReadOptions()


def read_table(path: str | Path, columns: Sequence[Column], options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Every column of every row that is not empty. `columns` must be there, and locate the header."""
    with readable(path) as file:
        if (reader := READERS.get(file.suffix.lower())) is None:
            raise InputError(f"{file}: unknown kind of file. Save it as one of {', '.join(READERS)}.")
        table = reader(file, columns, options)
    if not table.rows:
        raise InputError(f"{file} has no rows.")
    check_row_count(file, len(table.rows))
    for column in columns:
        table.position(column)
    return table


@contextmanager
def readable(path: str | Path) -> Iterator[Path]:
    """Turns a missing, oversized or unreadable file into a message."""
    file = Path(path).expanduser()
    try:
        if file.is_dir():
            raise InputError(f"{file} is a folder, not a file.")
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(f"{file} has {size:,} bytes. The limit is {MAX_FILE_BYTES:,}. Use a part of it.")
        yield file
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
