"""What a run prints, and the copy of it in its folder."""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from typhoon.errors import InputError

_OURS = logging.getLogger("typhoon")


class _Console(logging.Handler):
    """Information on standard output; warnings and errors, marked as such, on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            print(record.getMessage(), flush=True)
        else:
            print(f"{record.levelname.capitalize()}: {record.getMessage()}", file=sys.stderr, flush=True)


_CONSOLE = _Console()


def print_messages() -> None:
    _OURS.setLevel(logging.INFO)
    _OURS.addHandler(_CONSOLE)


@contextmanager
def logging_to(path: Path, quiet: bool = False) -> Iterator[None]:
    """A failure's traceback goes to the file alone. `quiet` is for the ranks that would only repeat rank 0."""
    print_messages()
    file = logging.FileHandler(path, encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    _OURS.addHandler(file)
    _OURS.setLevel(logging.ERROR if quiet else logging.INFO)
    try:
        yield
    except Exception as error:
        message = str(error) if isinstance(error, InputError) else traceback.format_exc()
        file.handle(logging.makeLogRecord({"msg": message, "levelname": "ERROR"}))
        raise
    finally:
        _OURS.removeHandler(file)
        with suppress(OSError):  # a full disk must not hide the run's own error
            file.close()
