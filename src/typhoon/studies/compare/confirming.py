"""Confirms a declared comparison on fresh seeds, look by look."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean

from typhoon.errors import InputError
from typhoon.report.baselines import beats_baseline
from typhoon.report.cells import MEAN
from typhoon.store.declaration import Declaration
from typhoon.studies.compare.request import Request, Trial
from typhoon.studies.compare.running import run_trials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Look:
    """The runs whose scores are judged after so many seeds."""

    seeds: int
    trials_of: dict[str, list[Trial]]  # by task, without the tasks that have stopped

    @property
    def trials(self) -> list[Trial]:
        return list(chain.from_iterable(self.trials_of.values()))


def next_look(request: Request, declaration: Declaration) -> Look | None:
    """Find the first look that still needs a run, or None if the comparison has ended."""
    first_seeds = declaration.design.looks[0]
    look: Look | None = _plan_look(request, declaration, first_seeds, request.tasks)
    while look and all(trial.job.is_done() for trial in look.trials):
        look = _judge_and_plan_next(request, declaration, look)
    return look


def confirm(request: Request, declaration: Declaration, look: Look | None, isolated: bool) -> None:
    """Run this look and the later ones, until each primary comparison has a decision."""
    while look:
        run_trials(request, look.trials, f"Look at {look.seeds} seeds", isolated)
        look = _judge_and_plan_next(request, declaration, look)


def _plan_look(request: Request, declaration: Declaration, seeds: int, tasks: list[str]) -> Look:
    trials_of = {task: _confirming(request, declaration, task, declaration.seeds(seeds)) for task in tasks}
    return Look(seeds, trials_of)


def _judge_and_plan_next(request: Request, declaration: Declaration, look: Look) -> Look | None:
    """Judge a finished look, and plan the next one for the tasks that have no decision yet.

    Each task stops on its own, unless the mean is primary. Then they all stop together.
    """
    groups = [list(look.trials_of)] if request.spec.mean else [[task] for task in look.trials_of]
    undecided = []
    for tasks in groups:
        name = MEAN if request.spec.mean else declaration.tasks[tasks[0]].task
        trials_by_task = [look.trials_of[task] for task in tasks]
        if "continue" in _decide(name, trials_by_task, declaration, request.spec.arms):
            undecided += tasks

    later_looks = [seeds for seeds in declaration.design.looks if seeds > look.seeds]
    if not undecided or not later_looks:
        return None
    return _plan_look(request, declaration, later_looks[0], undecided)


def _decide(
    name: str, trials_by_task: list[list[Trial]], declaration: Declaration, arms: list[str]
) -> list[str]:
    """Decide and log each primary comparison, on the mean score of one task or several."""
    scores = _mean_scores(trials_by_task, arms)
    decisions = []
    for a, b in declaration.primary:
        differences = [of_a - of_b for of_a, of_b in zip(scores[a], scores[b], strict=True)]
        decision = declaration.design.stop(differences).decision
        decisions.append(decision)
        outcome = decision
        if _are_weak([scores[a], scores[b]], trials_by_task):
            outcome = f"both are no better than the baseline; {decision}"
        log.info(f"{name}, {a} against {b}, at {len(differences)} seeds: {outcome}.")
    return decisions


def _mean_scores(trials_by_task: list[list[Trial]], arms: list[str]) -> dict[str, list[float]]:
    """Average each arm's scores over the tasks, seed after seed."""
    scores_by_task = [_test_scores(trials, arms) for trials in trials_by_task]
    scores = {}
    for arm in arms:
        by_seed = zip(*(of_task[arm] for of_task in scores_by_task), strict=True)
        scores[arm] = [fmean(of_seed) for of_seed in by_seed]
    return scores


def fresh(seed: int) -> list[str]:
    """Return the overrides of a run that has its own MLM phase and is scored on the test rows."""
    return [f"seed={seed}", "mlm.seed=null", "evaluate.test=true"]


def _confirming(request: Request, declaration: Declaration, task: str, seeds: Sequence[int]) -> list[Trial]:
    """Plan each seed's runs, arm after arm."""
    trials = []
    for seed in seeds:
        for name, arm in declaration.tasks[task].arms.items():
            overrides = [*arm.chosen, *fresh(seed), f"experiment.name={declaration.id}"]
            trials.append(request.trial(task, name, overrides))
    return trials


def _test_scores(trials: list[Trial], arms: list[str]) -> dict[str, list[float]]:
    """Read each arm's scores, seed after seed, from trials in the order of `_confirming`."""
    scores: dict[str, list[float]] = {arm: [] for arm in arms}
    for number, trial in enumerate(trials):
        score = trial.job.folder.read().score("test")
        if score is None:
            raise InputError(f"{trial.job.folder.path} has no finite test score.")
        scores[arms[number % len(arms)]].append(score)
    return scores


def _are_weak(scores_of_arms: list[list[float]], trials_by_task: list[list[Trial]]) -> bool:
    """Whether none of some arms beats the mean of the baselines that the tasks' records have."""
    baselines = []
    for trials in trials_by_task:
        baseline = trials[0].job.folder.read().baseline_score("test")
        if baseline is None:
            return False
        baselines.append(baseline)
    return not any(beats_baseline(scores, fmean(baselines)) for scores in scores_of_arms)
