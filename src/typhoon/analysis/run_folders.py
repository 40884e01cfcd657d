"""Finds the run folders under a directory and reads their records."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from typhoon.analysis.run import Run
from typhoon.runs.folder import FORMAT_VERSION


def read_run_folders(root: Path, notes: list[str]) -> list[Run]:
    """The finished runs. Every other run is named in `notes`."""
    runs = []
    for folder in _run_folders(root):
        source = root.resolve().name if folder == root else folder.relative_to(root).as_posix()
        try:
            record = json.loads((folder / "result.json").read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                notes.append(
                    f"{source} has format_version {record['format_version']}, newer than {FORMAT_VERSION}, "
                    "and is left out. Upgrade Typhoon to read it."
                )
            else:
                runs.append(Run.model_validate(record | {"source": source, "folder": folder}))
        except FileNotFoundError:
            notes.append(f"{source} is unfinished (it has no result.json) and is left out.")
        except (OSError, ValueError, KeyError, TypeError) as error:
            notes.append(f"{source} has a damaged result.json ({_cause(error)}) and is left out.")
    return runs


def _run_folders(folder: Path) -> Iterator[Path]:
    # A config.yaml above finished runs is not a run's own.
    unfinished = (folder / "config.yaml").exists() and not any(folder.rglob("result.json"))
    if unfinished or (folder / "result.json").exists():
        yield folder
        return
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith("."):
            yield from _run_folders(child)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"no {error}" if isinstance(error, KeyError) else str(error)
