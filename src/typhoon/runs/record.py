"""A finished run's `result.json`, and the lines that present it."""

import platform
from importlib.metadata import version
from typing import Any

from typhoon.data.tasks import primary_metric
from typhoon.runs.folder import FORMAT_VERSION, RunFolder
from typhoon.runs.job import Job

Record = dict[str, Any]

NO_FINETUNING: Record = {
    "steps": 0,
    "median_step_seconds": None,
    "curve": [],
    "validation": [],
    "best_epoch": None,
}


def make_record(job: Job, mlm: Record, finetune: Record, metrics: Record, hardware: Record) -> Record:
    config = job.config
    examples = {name: len(split.texts) for name, split in job.data.splits.items()}
    return {
        "format_version": FORMAT_VERSION,
        "run_id": job.run_id,
        **job.names,
        "seed": config["seed"],
        "experiment": config["experiment"]["name"],
        "primary_comparison": config["experiment"]["primary"],
        "primary_metric": primary_metric(config["task"]) if metrics else None,
        "metrics": metrics,
        "classes": list(job.data.classes),
        "examples": {"train": 0, "validation": 0, "test": 0} | examples,
        "data_fingerprint": job.data_fingerprint,
        "settings": job.settings,
        "hardware": hardware,
        "versions": _versions(),
        "mlm": mlm,
        "finetune": finetune,
        "config": config,
    }


def _versions() -> dict[str, str]:
    libraries = ("typhoon-mlm", "torch", "transformers", "tokenizers", "lightning", "torchmetrics", "numpy")
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}


def describe(record: Record, folder: RunFolder) -> str:
    mlm, finetune = record["mlm"], record["finetune"]
    title = ", ".join(f"{key} {record[key]}" for key in ("task", "backbone", "masker", "seed"))
    lines = {"run": title + (" (synthetic data)" if record["config"]["task"].get("synthetic") else "")}
    facts = [f"{mlm['steps']:,} steps"]
    if mlm["realised_rate"] is not None:
        facts.append(f"{mlm['realised_rate']:.1%} of tokens masked")
    if mlm["fixed_mask_loss"] is not None:
        facts.append(f"validation loss {mlm['fixed_mask_loss']:.3f}")
    lines["mlm"] = ", ".join(facts)
    if finetune["steps"]:
        lines["finetune"] = f"{finetune['steps']:,} steps, best epoch {finetune['best_epoch']}"
    for split, metrics in record["metrics"].items():
        names = sorted(metrics, key=lambda name: name != record["primary_metric"])
        lines[split] = "  ".join(f"{name} {metrics[name]:.4f}" for name in names)
    models = {"model": folder.model, "adapted": folder.adapted_model}
    lines |= {name: str(path) for name, path in models.items() if path.exists()} or {
        "folder": str(folder.path)
    }
    width = max(map(len, lines))
    return "\n".join(f"{name:<{width}}  {line}" for name, line in lines.items())
