"""Prints the tables of results/auto/README.md: python -m benchmarks.auto.tables results/auto"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.auto.estimates import DESIGNS
from benchmarks.auto.sheets import SETS

SETFIT_TRAINING = ["steps", "rate", "names"]
SETFIT_HEAD = ["C", "balanced"]


def tables(folder: Path) -> list[str]:
    records = {
        file.stem: pd.read_json(file, lines=True, dtype={"rate": float}) for file in folder.glob("*.jsonl")
    }
    return [
        *beside_release(records["command"], records["released"]),
        *beside_setfit(records["command"], records["rival"], records["rival_tuning"]),
        setfit_tuning(records["rival_tuning"]),
        second_round(records["command"], records["second_round"]),
        *estimates(records["estimates"]),
        names_alone(records["names"]),
        rounds(records["rounds"]),
        unknown_rows(records["hidden"], records["out_of_scope"]),
        planted_errors(records["planted"]),
        slow_candidates(records["slow"]),
    ]


def beside_release(ours: pd.DataFrame, released: pd.DataFrame) -> list[str]:
    """Tabulate the accuracy, and then the macro F1."""
    ours = ours.set_index(["set", "draw"])
    released = released.set_index(["set", "draw"])
    return [
        _compared({"`16dd4cf`": released[metric], "`typhoon-auto`": ours[metric]})
        for metric in ("accuracy", "macro_f1")
    ]


def beside_setfit(ours: pd.DataFrame, setfit: pd.DataFrame, tuning: pd.DataFrame) -> list[str]:
    """Tabulate the accuracy, and then the macro F1, of the settings that were best on validation rows."""
    settings = SETFIT_TRAINING + SETFIT_HEAD
    chosen = tuning.groupby(settings).accuracy.mean().idxmax()
    setfit = setfit.groupby(settings).get_group(chosen).set_index(["set", "draw"])
    ours = ours.set_index(["set", "draw"])
    return [
        _compared({"SetFit": setfit[metric], "`typhoon-auto`": ours[metric]})
        for metric in ("accuracy", "macro_f1")
    ]


def _compared(columns: dict[str, pd.Series]) -> str:
    """Tabulate each set's means in percent, and the last column's gain on the one before it."""
    scores = 100 * pd.DataFrame(columns)
    gains = scores.iloc[:, -1] - scores.iloc[:, -2]
    lines = []
    for name in sorted(scores.index.unique("set"), key=SETS.index):
        means = (f"{mean:.1f}" for mean in scores.loc[name].mean())
        own = gains.loc[name]
        lines.append([f"`{name}`", *means, f"{own.mean():+.1f} ({own.min():+.1f} to {own.max():+.1f})"])
    means = (f"{mean:.1f}" for mean in scores.mean())
    lines.append(["Mean", *means, mean_with_interval(gains.groupby("set").mean())])
    return markdown(["Set", *columns, "Gain"], lines)


def setfit_tuning(runs: pd.DataFrame) -> str:
    means = 100 * runs.pivot_table("accuracy", SETFIT_TRAINING, SETFIT_HEAD)
    lines = [
        [str(steps), f"{rate:.5f}", "Yes" if names else "No", *(f"{mean:.1f}" for mean in row)]
        for (steps, rate, names), row in means.iterrows()
    ]
    heads = [f"C = {strength}{', balanced' if balanced else ''}" for strength, balanced in means]
    return markdown(["Steps", "Learning rate", "Names", *heads], lines)


def second_round(first: pd.DataFrame, second: pd.DataFrame) -> str:
    runs = second.merge(first, on=["set", "draw"], suffixes=("", "_before"))
    lines = [
        [
            f"`{run.set}`",
            f"{100 * run.accuracy_before:.1f}",
            f"{100 * run.accuracy:.1f}",
            f"{run.seconds:.0f}",
        ]
        for run in runs.itertuples()
    ]
    return markdown(["Set", "First round", "First new model", "Seconds"], lines)


def estimates(runs: pd.DataFrame) -> list[str]:
    """Tabulate the draws that have a figure: by their design, and those of random labels by their set."""
    runs = runs.dropna(subset="expected")
    random = runs[runs.design.str.startswith("random")]
    by_design = {}
    for design in DESIGNS[:-1]:
        by_design[f"Random, {design.partition(':')[2]} a class"] = runs[runs.design == design]
    by_design["**Sparse: 1.5 or 3 a class**"] = runs[runs.design.isin(DESIGNS[:2])]
    by_design["**All random**"] = random
    by_design["5 of each class"] = runs[runs.design == DESIGNS[-1]]
    by_set = {f"`{name}`": own for name, own in random.groupby("set")}
    return [_estimate_table("Labels", by_design), _estimate_table("Set", by_set), _side_figures(by_design)]


def _estimate_table(title: str, groups: dict[str, pd.DataFrame]) -> str:
    lines = []
    for name, runs in groups.items():
        gaps = 100 * (runs.expected - runs.accuracy)
        widths = 100 * (runs.interval.str[1] - runs.interval.str[0])
        accuracy = f"{100 * runs.accuracy.mean():.1f}"
        lines.append([name, accuracy, mean_with_interval(gaps), f"{gaps.std():.1f}", _covered(runs)])
        lines[-1].append(f"{widths.mean():.0f}")
    header = ["Test accuracy", "Expected minus test", "Standard deviation", "Covered", "Interval's width"]
    return markdown([title, *header], lines)


def _side_figures(groups: dict[str, pd.DataFrame]) -> str:
    lines = []
    for name, runs in groups.items():
        unseen = f"{100 * runs.expected_unseen.mean():.1f}, {100 * runs.unseen.mean():.1f}"
        confidence = 100 * (runs.confidence - runs.accuracy).mean()
        threshold = 100 * (runs.expected_above_threshold - runs.above_threshold).mean()
        error = 100 * runs.calibration_error.mean()
        lines.append([name, unseen, f"{threshold:+.1f}", f"{confidence:+.1f}", f"{error:.1f}"])
    header = ["Unseen: expected, test", "Threshold: expected minus test", "Confidence minus accuracy"]
    return markdown(["Labels", *header, "Calibration error"], lines)


def names_alone(runs: pd.DataFrame) -> str:
    lines = [
        [f"`{run.set}`", f"{100 * run.accuracy:.1f}", f"{100 * run.macro_f1:.1f}"]
        for run in runs.itertuples()
    ]
    return markdown(["Set", "Accuracy", "Macro F1"], lines)


def rounds(runs: pd.DataFrame) -> str:
    """Tabulate both arms by round, and the suggested labels that match the last random round."""
    lines = []
    for name, own in [*runs.groupby("set", sort=False), (None, runs)]:
        accuracy = 100 * own.pivot_table("accuracy", "round", "arm")
        cells = [f"{row.suggested:.1f}, {row.random:.1f}" for row in accuracy[1:].itertuples()]
        added = own.groupby("round").labels.mean() - own[own["round"] == 0].labels.mean()
        needed = np.interp(accuracy.random.iloc[-1], accuracy.suggested.cummax(), added, right=np.nan)
        suggested = own[(own.arm == "suggested") & (own["round"] > 0)]
        bias = 100 * (suggested.expected - suggested.accuracy).mean()
        first = f"{accuracy.random[0]:.1f}"
        needed_cell = "More" if np.isnan(needed) else f"{needed:.0f}"
        lines.append([f"`{name}`" if name else "Mean", first, *cells, needed_cell, f"{bias:+.1f}"])
    header = ["Set", "Start", *(f"+{labels:.0f}" for labels in added[1:])]
    return markdown([*header, "Labels needed", "Expected minus test"], lines)


def unknown_rows(hidden: pd.DataFrame, out_of_scope: pd.DataFrame) -> str:
    groups = {f"`{name}`": own for name, own in hidden.groupby("set", sort=False)}
    groups["Mean"] = hidden
    groups["`clinc150`, out of scope"] = out_of_scope
    lines = []
    for name, runs in groups.items():
        cells = []
        for figure in ("held_back", "unknown_pass", "known_pass"):
            cells.append(
                f"{100 * runs[f'plain_{figure}'].mean():.0f}, {100 * runs[f'ours_{figure}'].mean():.0f}"
            )
        if "found" in runs:
            cells.append(f"{runs.found.sum()} of {runs.hidden.sum()}")
            cells.append(f"{runs.groups_of_missing_classes.sum()} of {runs.groups.sum()}")
        lines.append([name, *cells, "", ""][:6])
    header = ["Held back", "Unknown rows that pass 0.6", "Known rows that pass 0.6"]
    return markdown(["Set", *header, "Hidden classes found", "Groups of a missing class"], lines)


def planted_errors(runs: pd.DataFrame) -> str:
    lines = []
    for name, own in [*runs.groupby("set", sort=False), (None, runs)]:
        sums = own.groupby("rule")[["planted", "raised", "found"]].sum()
        cells = []
        for rule in sums.loc[["odds_of_five", "ours"]].itertuples():
            cells.append(f"{rule.found} of {rule.raised} ({rule.found / rule.raised:.0%})")
        lines.append([f"`{name}`" if name else "All", str(sums.planted["ours"]), *cells])
    return markdown(["Set", "Planted", "At odds of 5", "`check_labels`"], lines)


def slow_candidates(runs: pd.DataFrame) -> str:
    lines = []
    for name, own in runs.groupby("set", sort=False):
        means = own.groupby("arm")[["accuracy", "seconds"]].mean()
        cells = [
            f"{100 * arm.accuracy:.1f} in {arm.seconds / 60:.0f} min"
            for arm in means.loc[["neither", "tuned", "mlm"]].itertuples()
        ]
        lines.append([f"`{name}`", *cells])
    return markdown(["Set", "All other candidates", "With `tuned`", "With `mlm` and `mlm_pool`"], lines)


def mean_with_interval(values: pd.Series) -> str:
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{values.mean():+.1f} ({low:+.1f} to {high:+.1f})"


def _covered(runs: pd.DataFrame) -> str:
    return f"{runs.accuracy.between(runs.interval.str[0], runs.interval.str[1]).sum()} of {len(runs)}"


def markdown(header: list[str], lines: Iterable[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *lines))
    return "\n".join([first, "|---|" + "--:|" * (len(header) - 1), *rest])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    print(*tables(parser.parse_args().records), sep="\n\n")
