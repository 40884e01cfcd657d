"""Prints the tables of docs/auto-benchmark.md: python -m benchmarks.auto.tables results/auto"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from scipy import stats

from benchmarks.auto.sheets import SETS

CHOSEN_HEAD, DEFAULT_HEAD = 30, 1  # SetFit's C


def tables(folder: Path) -> list[str]:
    records = {
        file.stem: pd.read_json(file, lines=True, dtype={"rate": float}) for file in folder.glob("*.jsonl")
    }
    return [
        beside_setfit(records["timed"], records["setfit"]),
        setfit_tuning(records["setfit_tuning"]),
        estimates(records["timed"]),
        coverage(records["coverage"]),
        arms(records["uneven"], "macro_f1", {"no_pool": "No pool", "pool": "Uneven pool"}),
        arms(
            records["label_next"],
            "accuracy",
            {"before": "Before", "random": "Random", "suggested": "Suggested"},
        ),
    ]


def beside_setfit(ours: pd.DataFrame, setfit: pd.DataFrame) -> str:
    runs = {
        "SetFit, default head": setfit[setfit.C == DEFAULT_HEAD],
        "SetFit, tuned": setfit[setfit.C == CHOSEN_HEAD],
        "`typhoon-auto`": ours,
    }
    return _compared({name: each.set_index(["set", "draw"]).accuracy for name, each in runs.items()})


def arms(runs: pd.DataFrame, metric: str, names: dict[str, str]) -> str:
    scores = runs.pivot(index=["set", "draw"], columns="arm", values=metric)
    return _compared({name: scores[arm] for arm, name in names.items()})


def _compared(columns: dict[str, pd.Series]) -> str:
    """Tabulate each set's means in percent, and the last column's gain on the one before it."""
    scores = 100 * pd.DataFrame(columns)
    gains, lines = scores.iloc[:, -1] - scores.iloc[:, -2], []
    for name in SETS:
        means, own = (f"{mean:.1f}" for mean in scores.loc[name].mean()), gains.loc[name]
        lines.append([f"`{name}`", *means, f"{own.mean():+.1f} ({own.min():+.1f} to {own.max():+.1f})"])
    means = (f"{mean:.1f}" for mean in scores.mean())
    lines.append(["Mean", *means, _mean_with_interval(gains.groupby("set").mean())])
    return _markdown(["Set", *columns, "Gain"], lines)


def setfit_tuning(runs: pd.DataFrame) -> str:
    means = 100 * runs.pivot_table("accuracy", ["steps", "rate"], "C")
    lines = [
        [str(steps), f"{rate:.5f}", *(f"{mean:.1f}" for mean in row)]
        for (steps, rate), row in means.iterrows()
    ]
    return _markdown(["Steps", "Learning rate", *(f"C = {strength}" for strength in means)], lines)


def estimates(runs: pd.DataFrame) -> str:
    lines = []
    for name in SETS:
        own = runs[runs.set == name]
        gaps, errors = 100 * (own.expected - own.accuracy), own.calibration_error
        lines.append(
            [
                f"`{name}`",
                str(own.labels.max()),
                ", ".join(f"{gap:+.1f}" for gap in gaps),
                _covered(own),
                ", ".join(f"{error:.3f}" for error in errors),
                f"{own.seconds.min()} to {own.seconds.max()}",
            ]
        )
    return _markdown(
        ["Set", "Labels", "Expected minus test", "Covered", "Calibration error", "Seconds"], lines
    )


def coverage(runs: pd.DataFrame) -> str:
    lines = []
    for name, own in runs.groupby("set"):
        gaps = 100 * (own.expected - own.accuracy)
        lines.append([f"`{name}`", _mean_with_interval(gaps), f"{gaps.std():.1f}", _covered(own)])
    return _markdown(["Set", "Expected minus validation", "Standard deviation", "Covered"], lines)


def _mean_with_interval(values: pd.Series) -> str:
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{values.mean():+.1f} (95% interval {low:+.1f} to {high:+.1f})"


def _covered(runs: pd.DataFrame) -> str:
    return f"{runs.accuracy.between(runs.interval.str[0], runs.interval.str[1]).sum()} of {len(runs)}"


def _markdown(header: list[str], lines: Iterable[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *lines))
    return "\n".join([first, "|---|" + "--:|" * (len(header) - 1), *rest])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    print(*tables(parser.parse_args().records), sep="\n\n")
