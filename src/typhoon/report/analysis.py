"""Reads a sweep and works out all that a report says about it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from typhoon.errors import InputError
from typhoon.report import mlm_figures, mlm_tables, score_figures, score_tables
from typhoon.report.adapted_backbones import under_their_maskers
from typhoon.report.agreement import agreement_table
from typhoon.report.baselines import fill_in_baselines
from typhoon.report.bootstrap import bootstrap_table
from typhoon.report.cells import Cell, sort_into_cells
from typhoon.report.comparisons import Comparison, compare
from typhoon.report.declared import read_declarations, with_declared_names
from typhoon.report.learning_curves import (
    labels_worth,
    learning_curve_figure,
    learning_curve_table,
    learning_curves,
)
from typhoon.report.means import mean_cells
from typhoon.report.paper import paper_scores_table, paper_table
from typhoon.report.pretraining_curves import (
    pretraining_curve_figure,
    pretraining_curve_table,
    pretraining_curves,
)
from typhoon.report.runs import Run, RunFiles, read_run_folders
from typhoon.report.score_file import read_score_file
from typhoon.report.step_times import step_time_table
from typhoon.report.suite_table import suite_table
from typhoon.report.verdict import Answer, answers, basis, counted
from typhoon.stats.paired import MARGIN
from typhoon.tables.options import ReadOptions
from typhoon.tables.reading import DEFAULT_OPTIONS


@dataclass(frozen=True)
class Report:
    """All that a report says, before it is written to a folder."""

    cells: list[Cell]
    means: list[Cell]  # The cells that average several tasks.
    comparisons: list[Comparison]
    tables: dict[str, pd.DataFrame]  # A table that the runs give no rows for is empty.
    notes: list[str]  # All that was missing, damaged or left out.
    inputs: tuple[Path, ...] = ()  # The file that it was made from, which writing it must spare.

    def figures(self) -> dict[str, Figure | None]:
        phases = mlm_tables.each_phase_once(self.cells)
        return {
            "forest": score_figures.forest_figure(self.comparisons),
            "scores": score_figures.scores_figure(self.cells),
            "learning_curve": learning_curve_figure(learning_curves(self.cells)),
            "pretraining_curve": pretraining_curve_figure(pretraining_curves([*self.means, *self.cells])),
            "finetuning": score_figures.finetuning_figure(self.cells),
            "mlm_loss": mlm_figures.loss_figure(phases),
            "rates": mlm_figures.rates_figure(phases),
            "spread": mlm_figures.spread_figure(self.cells),
        }

    def extent(self) -> str:
        counts = {
            "run": sum(len(cell.runs) for cell in self.cells),
            "task": len({cell.runs[0].task for cell in self.cells}),
            "backbone": len({cell.backbone for cell in self.cells}),
            "comparison": len(self.comparisons),
        }
        return ", ".join(counted(number, noun) for noun, number in counts.items())

    def answers(self) -> list[Answer]:
        found = answers(self.comparisons)
        worth = labels_worth(learning_curves(self.cells))
        if worth:
            short = "As many as the control needs in addition, for the same score:"
            found.append(Answer("How many labels was the MLM phase worth?", short, worth))
        return found

    def summary(self) -> str:
        """The verdict as plain text."""
        lines = []
        for answer in self.answers():
            lines.append(f"{answer.question} {answer.short}")
            lines += [f"  {detail}" for detail in answer.details]
        warned = 0
        for cell in self.cells:
            warned += sum(bool(run.warnings) for run in cell.runs)
        if warned:
            lines.append(f"The page lists warnings about {counted(warned, 'run')}.")
        lines.append("")
        lines.append(f"{self.extent()}. {basis(self.comparisons)}".strip())
        return "\n".join(lines)


def analyse(
    source: Path,
    margin: float | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    split: str | None = None,
) -> Report:
    """Read runs or scores, and compare their arms.

    Args:
        source: A folder with runs anywhere below it, or a file of task, backbone, masker, seed and score.
        margin: The smallest difference that matters, in the scores' units. The default is 0.01.
        options: How to read a file of scores.
        split: The only split to report. By default a verdict rests on test, where that is scored.
    """
    notes: list[str] = []
    runs = under_their_maskers(_read(source, notes, options))
    if split:
        runs = _on_split(runs, split, source, notes)
    declarations = read_declarations(runs, notes)
    if declarations and margin:
        notes.append("Declared comparisons keep their declared margin, whatever --margin says.")
    cells = [with_declared_names(cell, declarations) for cell in sort_into_cells(runs, notes)]
    for cell in cells:
        fill_in_baselines(cell)
    means = mean_cells(cells, declarations, notes)
    if declarations and split not in (None, "test"):
        notes.append(
            f"The comparisons were declared for test scores. On {split} they are compared as an ordinary "
            "sweep, which allows for no looks, so these verdicts confirm nothing."
        )
        declarations = []
    comparisons = compare([*cells, *means], notes, margin or _default_margin(runs), declarations)
    on_tasks = [pair for pair in comparisons if not pair.cell.tasks]
    phases = mlm_tables.each_phase_once(cells)
    files = RunFiles(notes)
    tables = {
        "comparisons": score_tables.comparisons_table(comparisons),
        "baselines": score_tables.baselines_table(comparisons),
        "gains": score_tables.gains_table(comparisons),
        "suite": suite_table(means),
        "scores": score_tables.scores_table(cells),
        "learning_curve": learning_curve_table(learning_curves(cells)),
        "pretraining_curve": pretraining_curve_table(pretraining_curves([*means, *cells])),
        "other_metrics": score_tables.other_metrics_table(cells),
        "warnings": score_tables.warnings_table(cells),
        "per_class": score_tables.per_class_table(cells),
        "confusion": score_tables.confusion_table(cells),
        "pairing": score_tables.pairing_table(comparisons),
        "bootstrap": bootstrap_table(on_tasks, files),
        "mlm": mlm_tables.mlm_table(phases),
        "step_time": step_time_table(phases),
        "rates": mlm_tables.rates_table(phases),
        "agreement": agreement_table(phases, files),
        "tokens": mlm_tables.tokens_table(phases),
        "spread": mlm_tables.spread_table(cells),
        "paper": paper_table(cells, comparisons),
        "paper_table_1": paper_scores_table(cells),
        "arms": score_tables.arms_table(cells),
    }
    if files.absent and source.is_dir():
        notes.append(
            "The bootstrap needs each run's predictions/ and the rank agreement its token_rates.csv; "
            f"these are absent for {counted(len(files.absent), 'run')}."
        )
    return Report(cells, means, comparisons, tables, notes, (source,))


def _read(source: Path, notes: list[str], options: ReadOptions) -> list[Run]:
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a folder of runs, or a CSV file of scores.")
    if source.is_dir():
        runs = read_run_folders(source, notes)
        lack = "no finished run (a folder with a result.json)"
    else:
        runs = read_score_file(source, notes, options)
        lack = "no row with a score"
    if not runs:
        raise InputError("\n  ".join([f"{source} has {lack}.", *notes[:10]]))
    return runs


def _on_split(runs: list[Run], split: str, source: Path, notes: list[str]) -> list[Run]:
    """Keep the runs' results on one split alone, so that no table or verdict can rest on another."""
    if not source.is_dir():
        raise InputError(f"{source} does not say which split its scores are from. Leave --split out.")
    scored = set().union(*(run.metrics for run in runs))
    if split not in scored:
        found = ", ".join(sorted(scored)) or "none"
        raise InputError(f"No run in {source} is scored on {split}. The scored splits are: {found}.")

    kept = []
    lacking = []
    for run in runs:
        if run.metrics and split not in run.metrics:
            lacking.append(run)
            continue
        for by_split in (run.metrics, run.per_class, run.confusion):
            for other in by_split.keys() - {split}:
                del by_split[other]
        kept.append(run)
    if lacking:
        tasks = ", ".join(sorted({run.task for run in lacking}))
        notes.append(f"For lack of {split} scores, it leaves out {counted(len(lacking), 'run')} of {tasks}.")
    return kept


def _default_margin(runs: list[Run]) -> float:
    for run in runs:
        if run.is_in_percent:
            raise InputError(
                f"{run.source} scores above 1, but the default margin, {MARGIN}, is for a scale of 0 to 1. "
                "Give the margin in the scores' units: for percentages, --margin 1."
            )
    return MARGIN
