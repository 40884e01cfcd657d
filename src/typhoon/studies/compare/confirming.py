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


@dataclass(frozen=True)
class _Finding:
    """What a look says of one primary comparison."""

    tasks: list[str]
    decision: str
    sentence: str


def confirm(request: Request, declaration: Declaration, isolated: bool) -> None:
    """Run look by look, until each primary comparison has a decision."""
    tasks = request.tasks
    for seeds in declaration.design.looks:
        look = _plan_look(request, declaration, seeds, tasks)
        run_trials(request, look.trials, f"Look at {seeds} seeds", isolated)
        findings = _judge(request, declaration, look)
        for finding in findings:
            log.info(finding.sentence)
        tasks = _undecided_tasks(findings)
        if not tasks:
            return


def next_look(request: Request, declaration: Declaration) -> Look | None:
    """Find the first look that still needs a run, or None if the comparison has ended."""
    tasks = request.tasks
    for seeds in declaration.design.looks:
        look = _plan_look(request, declaration, seeds, tasks)
        if not all(trial.job.is_done() for trial in look.trials):
            return look
        tasks = _undecided_tasks(_judge(request, declaration, look))
        if not tasks:
            break
    return None


def _plan_look(request: Request, declaration: Declaration, seeds: int, tasks: list[str]) -> Look:
    trials_of = {task: _confirming(request, declaration, task, declaration.seeds(seeds)) for task in tasks}
    return Look(seeds, trials_of)


def _judge(request: Request, declaration: Declaration, look: Look) -> list[_Finding]:
    """Decide each primary comparison: on each task alone or, if the mean is primary, on all together."""
    groups = [list(look.trials_of)] if request.spec.mean else [[task] for task in look.trials_of]
    findings = []
    for tasks in groups:
        name = MEAN if request.spec.mean else declaration.tasks[tasks[0]].task
        trials_by_task = [look.trials_of[task] for task in tasks]
        scores = _mean_scores(trials_by_task, request.spec.arms)
        for a, b in declaration.primary:
            differences = [of_a - of_b for of_a, of_b in zip(scores[a], scores[b], strict=True)]
            decision = declaration.design.stop(differences).decision
            outcome = decision
            if _are_weak([scores[a], scores[b]], trials_by_task):
                outcome = f"both are no better than the baseline; {decision}"
            sentence = f"{name}, {a} against {b}, at {look.seeds} seeds: {outcome}."
            findings.append(_Finding(tasks, decision, sentence))
    return findings


def _undecided_tasks(findings: list[_Finding]) -> list[str]:
    tasks = []
    for finding in findings:
        if finding.decision == "continue":
            tasks += finding.tasks
    return list(dict.fromkeys(tasks))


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
