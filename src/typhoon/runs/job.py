"""From a config to a checked, named piece of work. It needs no torch, so finished runs are found quickly."""

from dataclasses import dataclass
from pathlib import Path

from omegaconf import DictConfig

from typhoon.config import Config, resolved
from typhoon.data.documents import read_documents
from typhoon.data.read_options import ReadOptions
from typhoon.data.task_data import TaskData
from typhoon.data.task_settings import as_list
from typhoon.data.tasks import load_task
from typhoon.runs import identity
from typhoon.runs.checks import check, has_finetuning, has_mlm
from typhoon.runs.folder import RunFolder


@dataclass(frozen=True)
class Job:
    config: Config
    data: TaskData  # without splits for task=none
    documents: list[str]  # unlabelled text for the MLM phase
    names: dict[str, str]  # of the task, the backbone and the masker
    settings: Config
    data_fingerprint: str
    run_id: str
    folder: RunFolder


def plan(composed: DictConfig) -> Job:
    config = resolved(composed)
    check(config)
    task, mlm = config["task"], config["mlm"]
    config["backbone"]["path"] = _with_home(str(config["backbone"]["path"]))
    task["never_mask"] = as_list(task["never_mask"])
    data = TaskData({}, ()) if task["name"] == "none" else load_task(task)
    documents = []
    if has_mlm(config) and mlm["extra_text"]:
        documents = read_documents(mlm["extra_text"], mlm["extra_text_column"], ReadOptions.from_task(task))

    names = {
        "task": str(task["name"]),
        "backbone": identity.backbone_name(config["backbone"]),
        "masker": identity.masker_name(config["masker"]),
    }
    settings, fingerprint = identity.arm_settings(config, documents), data.fingerprint()
    scores_test = config["evaluate"]["test"] and has_finetuning(config) and "test" in data.splits
    run_id = identity.digest([settings, fingerprint, config["seed"], scores_test])
    task_name, backbone, masker = map(identity.folder_name, names.values())
    path = Path(str(config["output_root"]), task_name, backbone, f"{masker}-seed{config['seed']}-{run_id}")
    return Job(config, data, documents, names, settings, fingerprint, run_id, RunFolder(path.expanduser()))


def _with_home(path: str) -> str:
    return str(Path(path).expanduser()) if path.startswith("~") else path
