"""What makes two runs the same run.

A setting that is null, false or empty is left out. So a new key must default to one of those, with the old
behaviour, and then no finished run changes its name.
"""

import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

from typhoon.config import Config, flattened
from typhoon.data.tasks import primary_metric
from typhoon.errors import InputError
from typhoon.runs.checks import has_finetuning, has_mlm

_MODEL_FILES = {".json", ".txt", ".model", ".safetensors", ".bin"}


def arm_settings(config: Config, documents: list[str]) -> Config:
    """What can change a result, but for the seed and the labelled data. Files count by their content."""
    task, backbone = config["task"], Path(str(config["backbone"]["path"]))
    sections = {
        "task": {"max_length": task["max_length"]},
        "backbone": {"path": _folder_hash(backbone) if backbone.is_dir() else config["backbone"]["path"]},
        "trainer": {key: config["trainer"][key] for key in ("precision", "tf32")},
    }
    if has_mlm(config):
        masker = {key: value for key, value in config["masker"].items() if key != "name"}
        if "scores" in masker:
            masker["scores"] = _scores_hash(masker["scores"])
        text = {"extra_text": digest(documents) if documents else None, "extra_text_column": None}
        sections |= {"masker": masker, "corruption": config["corruption"], "mlm": config["mlm"] | text}
        sections["task"]["never_mask"] = task["never_mask"]
    if has_finetuning(config):
        sections["finetune"] = config["finetune"]
        sections["task"]["primary_metric"] = primary_metric(task)
    flat = sorted(flattened(sections).items())
    return {
        key: _canonical(key, value) for key, value in flat if value not in (None, []) and value is not False
    }


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def backbone_name(backbone: Config) -> str:
    """The preset's name, unless `backbone.path` points elsewhere."""
    path = str(backbone["path"])
    if path == backbone.get("preset_path", path):
        return backbone["name"]
    return Path(path).resolve().name


def masker_name(masker: Config) -> str:
    return masker["name"] + ("_placebo" if masker.get("placebo") else "")


def folder_name(name: str) -> str:
    """A name as one visible part of a path."""
    return re.sub(r"[^\w.+-]+|^\.", "_", str(name))[:80] or "_"


def _canonical(key: str, value: Any) -> Any:
    if key.endswith("_target_"):
        return value.rpartition(".")[2]  # a class may move between modules
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _scores_hash(path: str | None) -> str:
    if path is None or not Path(str(path)).expanduser().is_file():
        raise InputError(
            f"masker.scores must name a file of token scores, and {path} is not a file. For task_guided and "
            "domain_contrast, first run typhoon-score with that name and the same settings."
        )
    return _file_hash(Path(str(path)).expanduser())


def _folder_hash(folder: Path) -> str:
    files = [file for file in folder.iterdir() if file.suffix in _MODEL_FILES and file.is_file()]
    return digest({file.name: _file_hash(file) for file in files})


def _file_hash(path: Path) -> str:
    status = path.stat()
    return _hash_of_version(path.resolve(), status.st_size, status.st_ctime_ns)


@functools.cache
def _hash_of_version(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
