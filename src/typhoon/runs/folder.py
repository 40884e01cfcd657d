"""The places in a run's folder."""

import json
import shutil
from pathlib import Path
from typing import Any

from typhoon.errors import InputError
from typhoon.files import flush_to_disk, replacing

FORMAT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "result.json"
        self.config = path / "config.yaml"
        self.predictions = path / "predictions"
        self.token_rates = path / "token_rates.csv"
        self.model = path / "model"
        self.adapted_model = path / "adapted_model"
        self.checkpoints = path / "checkpoints"
        self.logs = path / "logs"
        self.log = path / "run.log"

    @classmethod
    def around(cls, path: Path) -> "RunFolder":
        """Also takes the model's folder, which is the path that a run prints."""
        return cls(path.parent if (path.parent / "result.json").exists() else path)

    def is_finished(self) -> bool:
        return self.record.exists()

    def read_record(self) -> dict[str, Any]:
        try:
            record = json.loads(self.record.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is not a finished run's folder: it has no result.json.") from None
        except ValueError as error:
            raise InputError(f"{self.record} is damaged ({error}). Delete it to run again.") from None
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.record} was written by a newer Typhoon. Upgrade to open it.")
        return record

    def finish(self, record: dict[str, Any]) -> None:
        """All else is on disk before the record says so, and the checkpoints stay until it does."""
        for file in self.path.rglob("*"):
            if file.is_file() and not {self.checkpoints, self.logs} & set(file.parents):
                flush_to_disk(file)
        with replacing(self.record) as partial:
            partial.write_text(json.dumps(record, indent=1, allow_nan=False) + "\n")
        self.remove_checkpoints()

    def remove_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)
