"""Finds every wrong setting at once, before anything is loaded."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from typhoon.config import Config, flattened
from typhoon.errors import InputError
from typhoon.sweeps.devices import rank_count


class Rule(NamedTuple):
    wanted: str
    allows: Callable[[Any], bool]

    def or_null(self) -> "Rule":
        return Rule(f"{self.wanted}, or null", lambda value: value is None or self.allows(value))


def _number(wanted: str, allows: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda value: type(value) in (int, float) and math.isfinite(value) and allows(value))


def _whole(least: int) -> Rule:
    return Rule(f"a whole number of {least} or more", lambda value: type(value) is int and value >= least)


def _one_of(*choices: Any) -> Rule:
    return Rule(f"one of {', '.join(map(str, choices))}", lambda value: value in choices)


_SHARE = _number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
_SPREAD = _number("a number from 0 to below 1", lambda value: 0 <= value < 1)
_POSITIVE = _number("a number above 0", lambda value: value > 0)
_NOT_NEGATIVE = _number("a number of 0 or more", lambda value: value >= 0)
_SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
_TEXT = Rule("a name or a path", lambda value: type(value) in (str, int) and value != "")
_PHASE = {
    "epochs": _whole(0),
    "max_steps": _whole(0).or_null(),
    "batch_size": _whole(1),
    "learning_rate": _POSITIVE,
    "weight_decay": _NOT_NEGATIVE,
    "warmup": _number("a share of the steps, from 0 to 1", lambda value: 0 <= value <= 1),
    "clip_norm": _POSITIVE.or_null(),
}
RULES = {
    "seed": _whole(0),
    "output_root": _TEXT,
    "dry_run": _SWITCH,
    "backbone.path": _TEXT,
    "task.max_length": _whole(1),
    "delta.spread": _SPREAD,
    "masker.rate": _SHARE,
    "masker.final_rate": _SHARE.or_null(),
    "masker.counting": _one_of("occurrences", "sequences"),
    "masker.placebo": _SWITCH,
    "masker.sign": _one_of(1, -1),
    "masker.geometric": _SHARE,
    "masker.longest": _whole(1),
    "masker.min_count": _whole(1),
    "masker.keep": _SHARE,
    "masker.signal.sign": _one_of(1, -1),
    "masker.estimator.ema": _SHARE,
    "masker.estimator.prior_count": _NOT_NEGATIVE,
    "masker.calibration.spread": _SPREAD,
    **{f"{phase}.{key}": rule for phase in ("mlm", "finetune") for key, rule in _PHASE.items()},
    "evaluate.test": _SWITCH,
    "evaluate.batch_size": _whole(1),
    "export.model": _SWITCH,
    "export.adapted_model": _SWITCH,
    "checkpoint.every_seconds": _NOT_NEGATIVE,
    "speed.fast_path": _SWITCH,
    "speed.fixed_shapes": _SWITCH,
    "speed.compile": _one_of("default", "reduce-overhead", "max-autotune").or_null(),
    "speed.threads": _whole(1).or_null(),
    "speed.loader_workers": _whole(0),
    "trainer.accelerator": _one_of("auto", "cpu", "gpu", "cuda"),
    "trainer.devices": Rule(
        "a number of devices, a list of GPUs, or auto",
        lambda value: (
            value in ("auto", -1) or _whole(1).allows(value) or (type(value) is list and value != [])
        ),
    ),
    "trainer.precision": _one_of("32-true", "bf16-mixed", "16-mixed"),
    "trainer.tf32": _SWITCH,
    "trainer.accumulate_grad_batches": _whole(1),
    "trainer.log_every_n_steps": _whole(1),
    "launcher.jobs_per_gpu": _whole(1),
    "launcher.cpu_jobs": _whole(1).or_null(),
    "experiment.primary": Rule(
        "two arms, as [a,b]",
        lambda value: type(value) is list and len(set(map(str, value))) == len(value) == 2,
    ).or_null(),
    "experiment.arms": Rule(
        'a list with each arm\'s overrides in quotes, as ["masker=none", "masker=span masker.rate=0.15"]',
        lambda value: type(value) is list and all(type(arm) is str for arm in value),
    ),
}

# Arguments of lightning.Trainer that the pipeline decides, and the settings to use instead.
_OWNED_BY_PIPELINE = {
    "max_epochs": "mlm.epochs and finetune.epochs",
    "max_steps": "mlm.max_steps and finetune.max_steps",
    "limit_train_batches": "mlm.max_steps and finetune.max_steps",
    "fast_dev_run": "mlm.max_steps and finetune.max_steps",
    "gradient_clip_val": "mlm.clip_norm and finetune.clip_norm",
    "strategy": "trainer.devices",
    "num_nodes": "trainer.devices, on one node",
}
_PASSED_TO_TRAINER = {
    *(key.removeprefix("trainer.") for key in RULES if key.startswith("trainer.")),
    *("deterministic", "enable_progress_bar", "benchmark", "detect_anomaly", "profiler"),
}


def check(config: Config) -> None:
    problems = list(_wrong_values(config)) or list(_conflicts(config))
    if problems:
        raise InputError("\n".join(problems))


def check_value(key: str, value: Any) -> None:
    if not RULES[key].allows(value):
        raise InputError(_complaint(key, value))


def has_mlm(config: Config) -> bool:
    return "_target_" in config["masker"]


def has_finetuning(config: Config) -> bool:
    finetune = config["finetune"]
    return config["task"]["name"] != "none" and finetune["epochs"] > 0 and finetune["max_steps"] != 0


def _wrong_values(config: Config) -> Iterator[str]:
    flat = flattened(config)
    if not has_mlm(config):
        flat = {key: value for key, value in flat.items() if not key.startswith("masker.")}
    if flat.get("masker.calibration.spread") == flat["delta.spread"]:
        del flat["masker.calibration.spread"]  # one mistake, one message
    for key, rule in RULES.items():
        if key in flat and not rule.allows(flat[key]):
            yield _complaint(key, flat[key])


def _complaint(key: str, value: Any) -> str:
    return f"{key} must be {RULES[key].wanted}, not {value!r}."


def _conflicts(config: Config) -> Iterator[str]:
    for key in sorted(config["trainer"].keys() - _PASSED_TO_TRAINER):
        instead = f" Use {_OWNED_BY_PIPELINE[key]}." if key in _OWNED_BY_PIPELINE else ""
        yield f"trainer.{key} cannot be set.{instead}"
    if not has_mlm(config) and not has_finetuning(config):
        yield "With masker=none and no fine-tuning there is nothing to train."
    if config["task"]["name"] == "none" and not config["mlm"]["extra_text"]:
        yield "task=none needs text to train on: set mlm.extra_text=[FILE]."
    if config["launcher"]["engine"] == "local" and rank_count(config["trainer"]) > 1:
        yield (
            "launcher=local gives each job one device, but this trainer asks for several. Run the same "
            "command with launcher=serial for DDP jobs in turn, or trainer.devices=1 for jobs side by side."
        )
    if config["speed"]["compile"] and not config["speed"]["fast_path"]:
        yield "speed.compile needs speed.fast_path=true."
