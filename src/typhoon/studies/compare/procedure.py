"""A whole comparison: tune every arm, declare the test, confirm on fresh seeds, and answer."""

import logging
import math

from typhoon.errors import InputError
from typhoon.launch.processes import run_in_processes
from typhoon.outputs import OutputFolder
from typhoon.report.page import write_report
from typhoon.report.runs import read_run_folders
from typhoon.stats.sequential import Design
from typhoon.store.declaration import FILE_NAME, Declaration, DeclaredArm, DeclaredTask
from typhoon.studies.compare.answer import Comparison, answer
from typhoon.studies.compare.confirming import Look, confirm, fresh, next_look
from typhoon.studies.compare.request import Request, Trial
from typhoon.studies.compare.running import duration, forecast, run_trials
from typhoon.studies.compare.tuning import Tuning
from typhoon.studies.grid import component_problems

log = logging.getLogger(__name__)

Tunings = dict[str, list[Tuning]]  # by task


def compare(request: Request, isolated: bool) -> Comparison | None:
    """Do what is left of a comparison, and write its report.

    Args:
        request: What to compare, and how.
        isolated: Whether each run has a process of its own.

    Returns:
        The answer, or None from a dry run and where `compare.confirm=false` ends it at the declaration.
    """
    design, secondary_design = _designs(request)
    declaration = _standing_declaration(request)
    tunings: Tunings = {task: [] for task in request.tasks}
    if declaration is None:
        for task in request.tasks:
            tunings[task] = [Tuning.of(request, task, arm) for arm in request.spec.arms]
    tuning_trials = []
    for of_task in tunings.values():
        tuning_trials += _trials(of_task)

    _check_components(request, tuning_trials, isolated)
    _announce_runs(request, tuning_trials)
    if request.first.spec.dry_run:
        return None

    if declaration is None:
        _announce_time(request, None, tunings, isolated)
        run_trials(request, tuning_trials, "Tuning", isolated)
        declaration = _declare(request, tunings, design, secondary_design)
        look = next_look(request, declaration)
    else:
        look = next_look(request, declaration)
        if look:
            _announce_time(request, look, tunings, isolated)
    if not request.spec.confirm:
        log.info("It stops at the declaration. The same command without compare.confirm=false goes on.")
        return None
    confirm(request, declaration, look, isolated)

    comparison = answer(request, declaration)
    page = write_report(comparison.report, request.folder / "report")
    log.info(f"Report: {page}")
    if request.first.spec.logger.target:
        from typhoon.launch.tracking import log_answer  # it imports Lightning

        log_answer(request.first.spec, request.folder / ".logs", declaration.id, comparison.answer)
    return comparison


def _designs(request: Request) -> tuple[Design, Design]:
    """Split alpha evenly over the primary comparisons, and once more over the others."""
    spec = request.spec
    tasks = len(request.tasks)
    all_pairs = math.comb(len(spec.arms), 2)
    primary_pairs = len(spec.primary_pairs)
    if spec.mean:
        primary_count = primary_pairs
        secondary_count = all_pairs * (tasks + 1) - primary_pairs
    else:
        primary_count = primary_pairs * tasks
        secondary_count = max(1, all_pairs - primary_pairs) * tasks
    primary = Design.of(spec.looks, spec.margin, spec.alpha / primary_count)
    secondary = Design.of(spec.looks, spec.margin, spec.alpha / secondary_count)
    return primary, secondary


def _standing_declaration(request: Request) -> Declaration | None:
    """Find this request's declaration. Refuse a folder whose test scores belong to another one."""
    path = request.folder / FILE_NAME
    asked = request.fingerprint()
    stored = Declaration.read(path) if path.exists() else None
    runs = read_run_folders(request.folder, []) if request.folder.is_dir() else []
    scored = {run.experiment for run in runs if "test" in run.metrics}
    changed = [key for key in asked if stored and asked[key] != stored.request.get(key)]
    if scored and (stored is None or changed or scored != {stored.id}):
        cause = f"This command changes {changed[0]}." if changed else f"{FILE_NAME} is missing or was edited."
        raise InputError(
            f"{request.folder} has test scores, so its declaration cannot change. {cause} Go on as it was "
            "declared, or start another comparison with its own compare.name and compare.first_seed."
        )
    if stored is None or changed:
        OutputFolder(request.folder).check(FILE_NAME)
        return None
    return stored


def _check_components(request: Request, tuning_trials: list[Trial], isolated: bool) -> None:
    """Let every masker, optimiser and callback check its arguments before anything trains."""
    jobs = list(request.untuned.values()) + [trial.job for trial in tuning_trials]
    specs = {number: job.spec for number, job in enumerate(jobs)}
    problems = run_in_processes(component_problems, (specs,), [{}]) if isolated else component_problems(specs)
    if problems:
        distinct = dict.fromkeys(problems.values())
        raise InputError("\n".join(distinct))


def _announce_runs(request: Request, tuning_trials: list[Trial]) -> None:
    runs_per_seed = len(request.untuned)
    fewest = request.spec.looks[0] * runs_per_seed
    most = request.spec.looks[-1] * runs_per_seed
    to_confirm = f"{fewest}" if fewest == most else f"{fewest} to {most}"
    log.info(f"{request.folder}: {len(tuning_trials)} runs to tune, and {to_confirm} to confirm.")


def _announce_time(request: Request, look: Look | None, tunings: Tunings, isolated: bool) -> None:
    """Forecast the time to the next `look`, which is None before the declaration, and to the last."""
    arms = request.spec.arms
    last_look_seeds = request.spec.looks[-1]
    if look is None:
        look_seeds = request.spec.looks[0]
        seeds_left = dict.fromkeys(request.tasks, float(look_seeds))
    else:
        look_seeds = look.seeds
        seeds_left = {}
        for task, trials in look.trials_of.items():
            waiting = [trial for trial in trials if not trial.job.is_done()]
            seeds_left[task] = len(waiting) / len(arms)

    soonest = 0.0
    seconds_per_seed = 0.0
    for task, seeds in seeds_left.items():
        tuning_jobs = {tuning.arm: [trial.job for trial in tuning.all_trials] for tuning in tunings[task]}
        soonest += forecast(request, task, tuning_jobs, isolated)
        jobs_of_one_seed = {arm: [request.untuned[task, arm]] for arm in arms}
        seconds_of_one_seed = forecast(request, task, jobs_of_one_seed, isolated)
        soonest += seeds * seconds_of_one_seed
        seconds_per_seed += seconds_of_one_seed

    span = duration(soonest)
    if look_seeds < last_look_seeds:
        latest = soonest + seconds_per_seed * (last_look_seeds - look_seeds)
        span += f" to the look at {look_seeds} seeds, and {duration(latest)} if it needs every seed"
    log.info(f"What is left takes about {span}. If it is interrupted, the same command goes on.")


def _trials(tunings: list[Tuning]) -> list[Trial]:
    trials = []
    for tuning in tunings:
        trials += tuning.all_trials
    return trials


def _declared_task(request: Request, task: str, tunings: list[Tuning]) -> DeclaredTask:
    """Fix each arm's settings at those that tuning chose."""
    arms = {}
    labelled_rows = set()
    warnings: list[str] = []
    for tuning in tunings:
        chosen = list(tuning.best())
        job = request.trial(task, tuning.arm, [*chosen, *fresh(request.spec.first_seed)]).job
        arms[tuning.arm] = DeclaredArm(
            masker=job.names["masker"], chosen=chosen, tried=len(tuning.trials), settings=job.settings
        )
        log.info(f"{job.names['task']}, {tuning.arm}: {' '.join(chosen) or 'not tuned'}")
        labelled_rows |= tuning.labelled_rows()
        warnings += tuning.warnings()
    for warning in warnings:
        log.warning(warning)
    return DeclaredTask(
        task=job.names["task"],
        backbone=job.names["backbone"],
        data_fingerprint=job.data_fingerprint,
        arms=arms,
        tuning_labels=len(labelled_rows),
        warnings=warnings,
    )


def _declare(request: Request, tunings: Tunings, design: Design, secondary_design: Design) -> Declaration:
    tasks = {task: _declared_task(request, task, of_task) for task, of_task in tunings.items()}
    declaration = Declaration(
        primary=request.spec.primary_pairs,
        first_seed=request.spec.first_seed,
        design=design,
        secondary_design=secondary_design,
        tasks=tasks,
        request=request.fingerprint(),
    )
    content = declaration.model_dump_json(indent=1).encode() + b"\n"
    OutputFolder(request.folder).write({FILE_NAME: lambda path: path.write_bytes(content)})
    log.info(f"Declared in {request.folder / FILE_NAME}.")
    return declaration
